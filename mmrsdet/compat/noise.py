"""mmdet and mmengine call deprecated functions, and users can do nothing about the warnings."""

import logging
import re
import warnings

from mmengine.logging import MMLogger

_NOISE = re.compile(
    '^"FileClient" will be|^"HardDiskBackend" is the alias'
    # A line or several for each parameter, which bury the rest of the log.
    "|is skipped since its requires_grad=False$|^paramwise_options -- "
)


def _is_noise(record: logging.LogRecord) -> bool:
    return _NOISE.search(str(record.msg)) is not None


def repair() -> None:
    # mmengine's loggers are not in logging's registry, so the filter goes on their class.
    keep = MMLogger.filter
    MMLogger.filter = lambda logger, record: not _is_noise(record) and keep(logger, record)
    for message in (
        ".* instance named of .* has been created",
        "pkg_resources is deprecated",
        "torch.meshgrid: in an upcoming release",
        r"`torch\.(cuda\.amp|jit)\.",
        "Setting `?(OMP|MKL)_NUM_THREADS",
    ):
        warnings.filterwarnings("ignore", message)
