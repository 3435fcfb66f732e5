"""EnsembleDetector: several trained detectors that act as one."""

from collections.abc import Mapping
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import numpy as np
from mmcv.transforms import Compose
from mmdet.models import BaseDetector
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.dataset import pseudo_collate
from torch import Tensor, nn

from mmrsdet.engine.array_pipeline import array_pipeline
from mmrsdet.engine.config import config_files, force_fp32, read_config, work_dir_of
from mmrsdet.engine.loading import trained_detector
from mmrsdet.engine.model_files import config_of, find_checkpoint
from mmrsdet.errors import InputError
from mmrsdet.geometry import to_rows
from mmrsdet.imagery.rendering import kinds_as_meta, kinds_in, shared_kinds
from mmrsdet.models.instances import to_shapes


@MODELS.register_module()
class EnsembleDetector(BaseDetector):
    """Runs each member through its own test pipeline and preprocessor, and fuses the boxes.

    Its own pipeline only loads and packs the image, and it takes no checkpoint.

    Args:
        members: By name, `dict(config=..., checkpoint=...)`, of which either may be left out. The
            default config is the checkpoint's own, and the default checkpoint is the last one that
            `mmrsdet train CONFIG` writes.
        fusion: The config of a `WeightedBoxEnsemble`.
        precision: "fp32" keeps all members out of bfloat16.
    """

    needs_checkpoint = False

    def __init__(
        self, members: Mapping[str, Mapping[str, Any]], fusion: dict, precision: str = "auto"
    ) -> None:
        super().__init__()
        self.names = sorted(members)
        loaded = [_load_member(name, precision, **members[name]) for name in self.names]
        self.members: Any = nn.ModuleList(loaded)
        self.member_files = {file for member in loaded for file in member.files}
        self._pipelines = [Compose(array_pipeline(member.cfg)) for member in loaded]
        metas = dict(zip(self.names, (member.dataset_meta for member in loaded), strict=True))
        classes = {name: meta["classes"] for name, meta in metas.items()}
        self.fusion = MODELS.build({"member_classes": classes, **fusion})
        self.training_images = reduce(or_, (m.training_images for m in loaded), self.fusion.seen)
        kinds = shared_kinds({name: kinds_in(meta) for name, meta in metas.items()})
        self._dataset_meta = {"classes": self.fusion.classes, **kinds_as_meta(kinds)}
        for meta in metas.values():
            for key in meta.keys() & {"image_size", "window", "gsd"}:
                self._dataset_meta.setdefault(key, meta[key])

    @property
    def dataset_meta(self) -> dict[str, Any]:
        return self._dataset_meta

    @dataset_meta.setter
    def dataset_meta(self, _: Any) -> None:
        """Ignored: given no checkpoint, mmdet's inferencers assign COCO's classes."""

    def init_weights(self) -> None:
        """The members hold their trained weights already."""

    def predict(
        self, batch_inputs: list[Tensor], batch_data_samples: list[DetDataSample]
    ) -> list[DetDataSample]:
        """`batch_inputs` are BGR images from `PackDetInputs`: (3, H, W), not normalised."""
        images = [image.permute(1, 2, 0).numpy(force=True) for image in batch_inputs]
        predictions = {}
        for name, member, pipeline in zip(self.names, self.members, self._pipelines, strict=True):
            packed = [
                pipeline({"img": np.array(image, order="C"), "img_id": 0}) for image in images
            ]
            outputs = member.test_step(pseudo_collate(packed))
            predictions[name] = [sample.clone() for sample in batch_data_samples]
            for sample, output in zip(predictions[name], outputs, strict=True):
                sample.pred_instances = output.pred_instances
        fused = self.fusion(predictions)
        for sample in fused:
            # Undo any resizing in the ensemble's own pipeline, as other detectors do.
            found = sample.pred_instances
            shapes = to_shapes(found.bboxes).scaled(
                *np.divide(1, sample.get("scale_factor", (1, 1)))
            )
            found.bboxes = found.bboxes.new_tensor(to_rows(shapes))
        return fused

    def loss(self, *args: Any, **kwargs: Any) -> Any:
        raise InputError("an ensemble only predicts; train each member from its own config")

    _forward = extract_feat = loss


def _load_member(name: str, precision: str, config: Any = None, checkpoint: Any = None) -> Any:
    try:
        if config is None and checkpoint is None:
            raise InputError("give its config, its checkpoint or both")
        config = config and read_config(config)
        checkpoint = find_checkpoint(checkpoint or final_checkpoint(config))
        config = config or config_of(checkpoint)
        if precision == "fp32":
            force_fp32(config)
        member = trained_detector(config, checkpoint)
    except InputError as error:
        raise InputError(f"ensemble member {name!r}: {error}") from error
    if "classes" not in member.dataset_meta:
        raise InputError(
            f"ensemble member {name!r}: {checkpoint} does not name its classes, so they cannot be "
            "matched. Use a checkpoint as training wrote it, with its meta."
        )
    member.files = {checkpoint, *config_files(config)}
    return member


def final_checkpoint(config: Any) -> Path:
    """Where training with this config puts its last checkpoint."""
    work_dir = work_dir_of(config)
    loop = config.get("train_cfg") or {}
    if "max_iters" in loop:
        return work_dir / f"iter_{loop['max_iters']}.pth"
    return work_dir / f"epoch_{loop.get('max_epochs')}.pth"
