"""An ONNX file in the place of a detector, so that tests, ensembles and `detect` can all use it."""

from typing import Any

import numpy as np
import torch
from mmdet.models import BaseDetector
from mmdet.structures import DetDataSample
from torch import Tensor, nn

from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.imagery.bands import swap_red_and_blue
from mmrsdet.models.instances import to_instances
from mmrsdet.runtime.onnx_model import OnnxModel


class OnnxDetector(BaseDetector):
    """It runs on the CPU, wherever torch's tensors are."""

    def __init__(self, file: StrPath) -> None:
        super().__init__()
        self.exported = OnnxModel(file, "cpu")
        self.dataset_meta = self.exported.dataset_meta
        self.training_images = self.exported.seen
        # Distributed testing refuses a model with no parameter.
        self.unused = nn.Parameter(torch.zeros(1))

    def predict(
        self, batch_inputs: list[Tensor], batch_data_samples: list[DetDataSample]
    ) -> list[DetDataSample]:
        """`batch_inputs` are BGR images from `PackDetInputs`: (bands, H, W), not normalised."""
        for image, sample in zip(batch_inputs, batch_data_samples, strict=True):
            pixels = image.byte().permute(1, 2, 0).contiguous().numpy(force=True)
            found = self.exported.predict(swap_red_and_blue(pixels))
            shapes = found.shapes.scaled(*np.divide(1, sample.get("scale_factor", (1, 1))))
            sample.pred_instances = to_instances(found.with_shapes(shapes), image.device)
        return batch_data_samples

    def loss(self, *args: Any, **kwargs: Any) -> Any:
        raise InputError("an ONNX file only predicts; give a checkpoint or an exported folder")

    _forward = extract_feat = loss
