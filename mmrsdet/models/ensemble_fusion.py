"""WeightedBoxEnsemble: `mmrsdet.ensemble` for mmdet's data samples and configs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData

from mmrsdet.annotations.arrays import Detections
from mmrsdet.annotations.coco import catalogue, write_results
from mmrsdet.ensemble import Ensemble, fuse_results
from mmrsdet.ensemble.classes import match_classes
from mmrsdet.ensemble.results import Categories, Results
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, refuse_overwriting
from mmrsdet.imagery.identity import Seen
from mmrsdet.models.instances import to_detections, to_instances


@MODELS.register_module()
class WeightedBoxEnsemble:
    """Fuses the predictions of two or more detectors, in the pixels of the original image.

    Args:
        weights: Each model's coefficient in the rule of Körez et al. (2020), by name.
        fitted: In place of `weights`, a file that `mmrsdet ensemble fit` wrote.
        member_classes: Each model's class names, so that labels are matched by name. Without
            them all models must number their classes alike.
        classes: The order of the output's labels. By default that of the fit, or else that of the
            model whose name sorts first.
        thresholds: With `weights`, `iou_threshold` and `lone_threshold`; both are 0.5.
    """

    def __init__(
        self,
        weights: Mapping[str, float] | None = None,
        fitted: StrPath | None = None,
        member_classes: Mapping[str, Sequence[str]] | None = None,
        classes: Sequence[str] | None = None,
        **thresholds: float,
    ) -> None:
        if isinstance(weights, Mapping) and fitted is None:
            self.ensemble = Ensemble.from_weights(weights, **thresholds)
        elif fitted is not None and weights is None and not thresholds:
            self.ensemble = Ensemble.load(fitted)
        else:
            raise InputError(
                "WeightedBoxEnsemble takes either weights=dict(NAME=K, ...) with any thresholds, "
                "or fitted=FILE alone"
            )
        self.classes = list(classes or (category.name for category in self.ensemble.categories))
        self._fitted = fitted
        self._labels = {}
        if member_classes:
            self.ensemble.check_models(member_classes)
            self.classes = self.classes or list(member_classes[min(member_classes)])
            ids = [] if classes else [category.id for category in self.ensemble.categories]
            reference = catalogue([], ids or range(1, len(self.classes) + 1), self.classes)
            self._labels = {
                name: np.array(match_classes(name, own, reference), np.int32)
                for name, own in member_classes.items()
            }
        images = self.ensemble.fit_images
        # The images of the fit: by their pictures, and failing that by their names or ids.
        self.seen = Seen(
            pictures=(image.picture for image in images if image.picture),
            file_names=(PureWindowsPath(i.file_name).name for i in images if not i.picture),
        )
        self._nameless_fit_ids = {image.id for image in images if not image.file_name}

    def __call__(self, predictions: Mapping[str, Any]) -> Any:
        """Fuse each model's `DetDataSample` of one image, or each model's list of them.

        The result has the same form, with the best boxes first. The inputs are left as they are.
        """
        self.ensemble.check_models(predictions)
        if all(isinstance(value, DetDataSample) for value in predictions.values()):
            return self._fuse_image(predictions)
        counts = {name: len(samples) for name, samples in predictions.items()}
        if len(set(counts.values())) > 1:
            raise InputError(f"the models must predict the same images, but have {counts} samples")
        return [
            self._fuse_image(dict(zip(predictions, samples, strict=True)))
            for samples in zip(*predictions.values(), strict=True)
        ]

    def fuse_files(
        self, results: Results, out: StrPath, categories: Categories | None = None
    ) -> None:
        """What `mmrsdet ensemble apply` does."""
        sources = [self._fitted, *results.values(), *(categories or {}).values()]
        refuse_overwriting([out], [file for file in sources if isinstance(file, str | os.PathLike)])
        write_results(out, *fuse_results(self.ensemble, results, categories))

    def _fuse_image(self, samples: Mapping[str, DetDataSample]) -> DetDataSample:
        ids = {name: sample.get("img_id") for name, sample in samples.items()}
        if len(set(ids.values()) - {None}) > 1:
            raise InputError(f"the samples are of different images, {ids}; put them in one order")
        fused = self.ensemble.fuse(
            {name: self._read(name, sample.pred_instances) for name, sample in samples.items()}
        )
        output = samples[min(samples)].clone()
        output.pred_instances = to_instances(fused, output.pred_instances.scores.device)
        # GIoUMetric refuses to score an image with this mark.
        path = output.get("img_path") or ""
        is_seen = path and self.seen.among([path], regions=[output.get("region")])[0]
        if output.get("img_id") in self._nameless_fit_ids or is_seen:
            output.set_metainfo({"fitted_on": PureWindowsPath(path).name})
        return output

    def _read(self, name: str, instances: InstanceData) -> Detections:
        detections = to_detections(instances)
        label = detections.label
        if len(label) and not 0 <= label.min() <= label.max() < (len(self.classes) or np.inf):
            raise InputError(
                f"model {name!r} predicts labels from {label.min()} to {label.max()}, but the "
                f"ensemble's classes are {self.classes}. All models must detect the same classes."
            )
        return replace(detections, label=self._labels[name][label]) if self._labels else detections
