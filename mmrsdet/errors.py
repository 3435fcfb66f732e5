"""The error that commands report as one message, without a traceback."""


class InputError(ValueError):
    """Something that the user can put right. The message names the cause and the remedy."""
