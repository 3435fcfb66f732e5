"""The detector of painted rectangles as an MMDetection model, with a config and a checkpoint."""

import torch
from mmengine.config import Config
from mmengine.model import BaseModel
from mmengine.structures import InstanceData

import mmrsdet.plugin  # noqa: F401

# isort: split
from mmdet.models import BaseDetector
from mmdet.registry import MODELS

from mmrsdet.models.multi_view import MultiView
from mmrsdet.models.oriented.boxes import OrientedBoxes
from tests.scenes.painted import CLASSES, find_painted, find_turned

KEEP_RATIO = dict(type="Resize", scale=(192, 128), keep_ratio=True)


@MODELS.register_module(force=True)
class PaintedModel(BaseModel):
    def __init__(self):
        super().__init__(dict(type="DetDataPreprocessor", bgr_to_rgb=True))
        self.score = torch.nn.Parameter(torch.zeros(()))
        self.shapes_seen = []

    def forward(self, inputs, data_samples, mode):
        for image, sample in zip(inputs, data_samples, strict=True):
            self.shapes_seen.append(tuple(image.shape[1:]))
            boxes, _, labels = map(torch.from_numpy, find_painted(image.permute(1, 2, 0).numpy()))
            sample.pred_instances = InstanceData(
                bboxes=boxes / torch.tensor(sample.scale_factor).repeat(2),
                scores=self.score.detach().repeat(len(boxes)),
                labels=labels,
            )
        return data_samples


class _FindsTurned(BaseDetector):
    def __init__(self, test_cfg=None):
        super().__init__(dict(type="DetDataPreprocessor", bgr_to_rgb=True))
        self.score, self.test_cfg = torch.nn.Parameter(torch.zeros(())), test_cfg

    def predict(self, inputs, data_samples, rescale=True):
        for image, sample in zip(inputs, data_samples, strict=True):
            boxes, _, labels = map(torch.from_numpy, find_turned(image.permute(1, 2, 0).numpy()))
            boxes = OrientedBoxes(boxes.float())
            if rescale:
                boxes.rescale_([1 / factor for factor in sample.scale_factor])
            scores = self.score.detach().repeat(len(boxes))
            sample.pred_instances = InstanceData(bboxes=boxes.tensor, scores=scores, labels=labels)
        return data_samples

    loss = _forward = extract_feat = None


@MODELS.register_module(force=True)
class TurnedModel(MultiView, _FindsTurned):
    pass


def write_model(folder, resize=KEEP_RATIO, score=0.9, model="PaintedModel", **meta):
    """The paths of a config and a checkpoint."""
    steps = [dict(type="LoadImageFromFile"), resize, dict(type="LoadAnnotations")]
    dataset = dict(pipeline=[*filter(None, steps), dict(type="PackDetInputs")])
    config, checkpoint = folder / "painted.py", folder / "painted.pth"
    Config(
        dict(
            custom_imports=dict(imports=[__name__]),
            model=dict(type=model),
            test_dataloader=dict(dataset=dataset),
        )
    ).dump(config)
    meta = dict(dataset_meta=dict(classes=CLASSES, **meta))
    torch.save(dict(state_dict=dict(score=torch.tensor(score)), meta=meta), checkpoint)
    return config, checkpoint
