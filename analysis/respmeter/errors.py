"""Failures that a user can mend. Their text names the cause and the remedy, and is shown without a traceback."""


class RespmeterError(Exception):
    exit_status = 1


class UsageError(RespmeterError):
    """Something was refused before anything started."""

    exit_status = 2


class BuildError(RespmeterError):
    """A revision gave no program."""


class RunError(RespmeterError):
    """One run failed; the others can go on."""


class MachineLostError(RunError):
    """Another machine stopped answering, so no later run can be made either."""
