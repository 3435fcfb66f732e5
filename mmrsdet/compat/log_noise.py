"""mmengine logs much that users can do nothing about. Only our commands apply this."""

import logging
import re
from functools import cache

from mmengine.logging import MMLogger

_IDLE_LOG_LINES = re.compile(
    '^"FileClient" will be|^"HardDiskBackend" is the alias|^Loads checkpoint by '
    # A line or several for each parameter, which bury the rest of the log.
    "|is skipped since its requires_grad=False$|^paramwise_options -- "
)


@cache
def shorten_the_log() -> None:
    keep = MMLogger.filter

    def keep_if_useful(logger: MMLogger, record: logging.LogRecord) -> object:
        return not _IDLE_LOG_LINES.search(str(record.msg)) and keep(logger, record)

    # mmengine's loggers are not in logging's registry, so the filter goes on their class.
    MMLogger.filter = keep_if_useful
