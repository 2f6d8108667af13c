"""One exception for each exit code of the command."""

from typing import Any

from ._reports import Diagnostic


class Error(Exception):
    """`report` is the result as far as the work got, and `diagnostics` its errors, warnings and notes."""

    exit_code: int

    def __init__(self, message: str, report: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.report = report or {}
        self.diagnostics: list[Diagnostic] = self.report.get("diagnostics", [])

    @property
    def code(self) -> str:
        """That of the first error, such as "class-out-of-range"."""
        return next((one["code"] for one in self.diagnostics if one["severity"] == "error"), "")


class RefusedError(Error):
    """The data or a file was refused."""

    exit_code = 1


class UsageError(Error, ValueError):
    """An option is unknown, or its value is wrong."""

    exit_code = 2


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
    return _BY_EXIT_CODE.get(exit_code, BugError)(message.rstrip(), report)
