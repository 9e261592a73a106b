"""The ways in which a job ends badly, each with its exit status."""


class JobError(Exception):
    """An end whose message says all that the user needs; shown without a traceback."""

    exit_status = 1


class Refused(JobError):
    """The settings, a file or the environment cannot be used. The message names the fix."""

    exit_status = 2


class RunFailed(JobError):
    """The run broke while it was running."""


class BadData(RunFailed, ValueError):
    """An environment gave something that cannot be learned from. A restart would not help."""


class Interrupted(JobError):
    """A signal stopped the run."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message, signal_number)
        self.exit_status = 128 + signal_number

    def __str__(self) -> str:
        return str(self.args[0])
