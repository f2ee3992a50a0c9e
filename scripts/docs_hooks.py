"""MkDocs hook: fills the command reference from the parser, so that the two cannot differ."""

import re
from contextlib import redirect_stdout, suppress
from io import StringIO

from napari_adept.cli import build_parser


def _help(match: re.Match[str]) -> str:
    with redirect_stdout(StringIO()) as text, suppress(SystemExit):
        build_parser().parse_args([match[1], "--help"])
    return f"```text\n{text.getvalue()}```"


def on_page_markdown(markdown: str, **_: object) -> str:
    return re.sub(r"<!-- help: (\w+) -->", _help, markdown)
