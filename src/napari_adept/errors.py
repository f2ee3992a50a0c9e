"""The errors that users see."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar

NO_STRUCTURE = (
    "In their expression, neighbouring places are no more alike than distant ones, so these domains are probably "
    "noise or sequencing depth: do not interpret them."
)


class InputError(ValueError):
    """The input cannot be used. The message says why, and what to do."""


class ChoiceNeeded(InputError):
    """The input can be taken in several ways: pass `option`, set to one of `choices`."""

    def __init__(self, question: str, option: str, choices: Sequence[str]) -> None:
        super().__init__(question, option, list(choices))
        self.question, self.option, self.choices = question, option, list(choices)

    def __str__(self) -> str:
        flag = "--" + self.option.replace("_", "-")
        return f"{self.question} Set {self.option} ({flag}) to one of: {', '.join(self.choices)}."


class PartMissing(InputError):
    """A file of a sample was not found: pass its path as `option`. The widget offers to look for it."""

    def __init__(self, sentence: str, option: str) -> None:
        super().__init__(sentence, option)
        self.sentence, self.option = sentence, option

    def __str__(self) -> str:
        return f"{self.sentence}, or give its path as {self.option} (--{self.option.replace('_', '-')})."


class Overrulable(InputError):
    """A refusal that the user may overrule. The widget offers a `button`, and tries again with `options`."""

    button: ClassVar[str]
    options: ClassVar[Mapping[str, Any]] = {}
    hint: ClassVar[str] = ""

    @property
    def sentence(self) -> str:
        return str(self.args[0])

    def __str__(self) -> str:
        return f"{self.sentence}{self.hint}."


class NotEnoughMemory(Overrulable):
    button, hint = "Try anyway", ", or try anyway with --ignore-memory or napari_adept.ignore_memory()"


class WouldBeLost(Overrulable):
    button, options = "Replace it anyway", MappingProxyType({"overwrite": True})


class InputWarning(UserWarning):
    """Part of the input was left out, or the result needs care."""


class NoStructureWarning(InputWarning):
    """Expression is the same all over the tissue, so the domains mean nothing."""


def explain(error: BaseException) -> str:
    """One sentence for a person, whatever went wrong."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError) or "allocate memory" in str(error):
        return "The computer ran out of memory: close other programs, or use coarser bins or a region."
    return f"This stopped on an unexpected {type(error).__name__}: {error}"
