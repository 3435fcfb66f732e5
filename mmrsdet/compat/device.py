"""mmengine settles on a device as it is imported, and has no option. Only our commands use this."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from mmengine.device import utils


@contextmanager
def mmengine_on(device: torch.device) -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(setattr, utils, "DEVICE", utils.DEVICE)
        utils.DEVICE = device.type
        if device.type == "cuda" and device.index is not None:
            stack.enter_context(torch.cuda.device(device))
        yield
