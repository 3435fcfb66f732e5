"""Resizing by a factor, which keeps the images' ground resolution whatever their size."""

import numpy as np
from mmdet.datasets.transforms import Resize
from mmdet.registry import TRANSFORMS


@TRANSFORMS.register_module()
class RandomScale(Resize):
    """Resize by `factor`, give or take the share `spread` of it."""

    def __init__(self, factor: float, spread: float = 0.3) -> None:
        super().__init__(scale_factor=1.0)
        self.limits = factor * (1 - spread), factor * (1 + spread)

    def transform(self, results: dict) -> dict:
        self.scale_factor = (np.random.uniform(*self.limits),) * 2
        return super().transform(results)
