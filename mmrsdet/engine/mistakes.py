"""Turn upstream's failures on a config, or on an image that it names, into messages."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from mmengine.config import Config

from mmrsdet.annotations.repair import UNREADABLE
from mmrsdet.errors import InputError


@contextmanager
def config_mistakes(config: Config) -> Iterator[None]:
    """A misspelt type or argument is the config's fault. Other errors keep their traceback."""
    try:
        yield
    except AssertionError as error:
        # From a dataloader's worker, the message follows that worker's traceback.
        if not (
            image := re.search("^(?:AssertionError: )?failed to load image: (.+)", str(error), re.M)
        ):
            raise
        raise InputError(f"{image[1]} {UNREADABLE}. `mmrsdet check-data` lists all such") from error
    except (KeyError, TypeError) as error:
        message = str(error.args[0]) if error.args else ""
        if " is not in the " in message and " registry" in message:
            cause = message.partition(" registry")[0] + " registry"
        elif "__init__() got an unexpected keyword" in message or "__init__() missing" in message:
            cause = message
        else:
            raise
        raise InputError(f"{config.filename}: {cause}; check the spelling") from error
