"""The errors that are shown as a message, without a traceback."""


class PairsweepError(Exception):
    exit_status = 1


class BadInput(PairsweepError):
    """Something the user gave is wrong. Nothing was started or changed."""

    exit_status = 2


class Stopped(PairsweepError):
    """The run cannot go on now. What it finished is kept."""


class Interrupted(PairsweepError):
    exit_status = 130
