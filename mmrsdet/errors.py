"""The error that commands report as one message, without a traceback."""


class InputError(ValueError):
    """Something that the user can put right. The message names the cause and the remedy."""


def own_message(error: Exception) -> str:
    """Without the traceback that torch puts before an error from a dataloader's worker."""
    return str(error).rpartition(f"{__name__}.{InputError.__name__}: ")[2].strip()
