"""The errors that users see."""

from collections.abc import Sequence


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


class InputWarning(UserWarning):
    """Part of the input was left out."""


def explain(error: BaseException) -> str:
    """One sentence for a person, whatever went wrong."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError) or "allocate memory" in str(error):
        return "The computer ran out of memory: close other programs, or use coarser bins or a region."
    return f"This stopped on an unexpected {type(error).__name__}: {error}"
