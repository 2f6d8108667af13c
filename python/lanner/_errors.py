"""One exception for each exit code of the command."""

from typing import Any

from ._reports import Diagnostic
from ._wording import in_python


class Error(Exception):
    """Any failure that Lanner foresees. Its text names the file, the cause and the remedy."""

    exit_code: int
    """That with which the command would have ended."""

    def __init__(self, message: str, report: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.report: dict[str, Any] = report or {}
        """The result, as far as the work got."""
        self.diagnostics: list[Diagnostic] = self.report.get("diagnostics", [])
        """Its errors, warnings and notes, as the command words them."""

    @property
    def code(self) -> str:
        """That of the first error, such as "class-out-of-range", or else of the note that tells of a stop."""
        errors = [one for one in self.diagnostics if one["severity"] == "error"] or self.diagnostics[-1:]
        return errors[0]["code"] if errors else ""


class RefusedError(Error):
    """The data or a file was refused."""

    exit_code = 1


class UsageError(Error, ValueError):
    """An option's value is wrong, or does not go with another's."""

    exit_code = 2


class ArgumentError(UsageError, TypeError):
    """A keyword is unknown, or an argument has the wrong type."""


class MachineError(Error):
    """There is too little memory or disk, or no usable device."""

    exit_code = 3


class DivergedError(Error):
    """Training diverged, and recovery failed."""

    exit_code = 4


class BugError(Error):
    """A fault in Lanner."""

    exit_code = 70


class StoppedError(Error):
    """The run stopped at a checkpoint. The same call resumes it."""

    exit_code = 75


_BY_EXIT_CODE = {kind.exit_code: kind for kind in Error.__subclasses__()}


def error_for(exit_code: int, message: str, report: dict[str, Any] | None = None) -> Error:
    return _BY_EXIT_CODE.get(exit_code, BugError)(in_python(message.rstrip()), report)


def argument_error(code: str, message: str, help_text: str) -> ArgumentError:
    own = Diagnostic(code=code, severity="error", count=1, message=message, help=help_text, examples=[])
    return ArgumentError(f"{message}: {help_text}", {"diagnostics": [own]})
