"""Failures that are told to the user as one message, with the exit status that each gives."""


class SkyveilError(Exception):
    """The job failed."""

    exit_status = 1


class InputError(SkyveilError):
    """The input is wrong, or asks for something impossible."""

    exit_status = 2
