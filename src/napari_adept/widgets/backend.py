"""The library as the widgets use it, imported on first use so that a widget opens at once.

`backend.pyi` lists the names, for the type checker and for this module.
"""

import ast
from importlib import import_module
from importlib.resources import files
from typing import Any

_HOME = {
    alias.name: str(statement.module)
    for statement in ast.parse(files(__package__).joinpath("backend.pyi").read_text("utf-8")).body
    if isinstance(statement, ast.ImportFrom)
    for alias in statement.names
}


def import_all() -> None:
    for module in _HOME.values():
        import_module(module)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(name)
    return getattr(import_module(_HOME[name]), name)
