"""Turn mmengine's failures to build from a config into messages."""

from collections.abc import Iterator
from contextlib import contextmanager

from mmengine.config import Config

from mmrsdet.errors import InputError


@contextmanager
def config_mistakes(config: Config) -> Iterator[None]:
    """A misspelt type or argument is the config's fault. Other errors keep their traceback."""
    try:
        yield
    except (KeyError, TypeError) as error:
        message = str(error.args[0]) if error.args else ""
        if " is not in the " in message and " registry" in message:
            cause = message.partition(" registry")[0] + " registry"
        elif "__init__() got an unexpected keyword" in message or "__init__() missing" in message:
            cause = message
        else:
            raise
        raise InputError(f"{config.filename}: {cause}; check the spelling") from error
