"""Write a trained detector as one ONNX file."""

import io
import warnings
from typing import Any

import msgspec
import numpy as np
import onnx
import torch

import mmrsdet
from mmrsdet.engine.array_pipeline import array_pipeline
from mmrsdet.engine.scene_detector import tile_detector
from mmrsdet.errors import InputError
from mmrsdet.exporting import check
from mmrsdet.exporting.description import describe, training_images
from mmrsdet.exporting.graph import Prediction, final_settings, is_oriented, most_objects
from mmrsdet.exporting.limits import refusal, refuse_unsupported
from mmrsdet.exporting.pooling import OPSET, in_standard_operators, pooling_by_rows
from mmrsdet.files import StrPath, atomic_path
from mmrsdet.imagery.rendering import Rendering, kinds_in
from mmrsdet.models.fast.detector import accelerate
from mmrsdet.models.multi_view import MultiView
from mmrsdet.runtime.onnx_model import (
    IMAGE,
    MIN_SCORE,
    OUTPUTS,
    OnnxDescription,
    OnnxModel,
)
from mmrsdet.runtime.record import KEY
from mmrsdet.scenes.detector import TileDetector

_TRACED_SIZE = 150, 100


def write_onnx(detector: Any, out: StrPath, source: str) -> check.Agreement:
    """`detector` is from `trained_detector`, and is left in float32. `source` is its name."""
    steps = array_pipeline(detector.cfg)
    refuse_unsupported(detector, steps, source)
    # mmdet's own RoI extractor skips the levels that its example leaves empty, and ours does not.
    accelerate(detector, "fp32")
    tiles = tile_detector(detector)
    description = _description(detector, tiles, steps[1], source)
    model = _traced(detector, source)
    onnx.helper.set_model_props(model, {KEY: msgspec.json.encode(description).decode()})
    with atomic_path(out) as partial:
        partial.write_bytes(model.SerializeToString())
        try:
            results = list(check.agreement(detector, tiles, OnnxModel(partial, "cpu")))
        except InputError as error:
            reason = str(error).replace(str(partial), "it").rpartition(";")[0]
            raise refusal(source, reason or str(error)) from error
        for size, (same, compared) in zip(check.SIZES, results, strict=True):
            if same < check.LEAST_SHARE * compared:
                raise refusal(
                    source,
                    f"at {size[0]} by {size[1]} pixels, ONNX Runtime and torch agree on only "
                    f"{same} of {compared} boxes, as when a layer's code depends on the size",
                )
        if not any(result.compared for result in results):
            raise InputError(f"{source} gives no box at any score; its weights may not be finite")
    return check.Agreement(*np.sum(results, axis=0).tolist())


def _description(detector: Any, tiles: TileDetector, resize: dict, source: str) -> OnnxDescription:
    oriented_iou = final_settings(detector).nms.iou_threshold if is_oriented(detector) else None
    # A size to resize to is in the scale of the tiles already.
    factor = 1.0 if resize.get("scale") else resize.get("scale_factor", 1.0)
    return OnnxDescription(
        **msgspec.structs.asdict(describe(detector, ["test_dataloader"], source)),
        seen=training_images(detector),
        tile=tiles.tile,
        scale=tiles.scale,
        resize=tuple(np.broadcast_to(factor, 2).tolist()),
        views=detector.test_cfg.get("views", 1) if isinstance(detector, MultiView) else 1,
        max_objects=most_objects(detector),
        oriented_nms_iou=oriented_iou,
    )


def _traced(detector: Any, source: str) -> onnx.ModelProto:
    bands = Rendering(kinds=kinds_in(detector.dataset_meta)).channels
    min_score = np.array(final_settings(detector).score_thr, np.float32)
    example = torch.from_numpy(check.picture(*_TRACED_SIZE, bands)), torch.tensor(0.0)
    written = io.BytesIO()
    # The tracer warns of every assertion on a shape. The check at other sizes is what tells.
    with warnings.catch_warnings(), torch.no_grad(), pooling_by_rows():
        warnings.simplefilter("ignore")
        try:
            torch.onnx.export(
                Prediction(detector).eval(),
                example,
                written,  # type: ignore[arg-type]
                dynamo=False,
                opset_version=OPSET,
                input_names=[IMAGE, MIN_SCORE],
                output_names=OUTPUTS,
                dynamic_axes={IMAGE: {0: "height", 1: "width"}}
                | {name: {0: "objects"} for name in OUTPUTS},
            )
        except RuntimeError as error:
            raise refusal(source, str(error).partition("\n")[0].partition(". ")[0][:300]) from error
    model = in_standard_operators(onnx.load_from_string(written.getvalue()))
    # An input that has a stored value may be left out.
    model.graph.initializer.append(onnx.numpy_helper.from_array(min_score, MIN_SCORE))
    model.producer_name, model.producer_version = "mmrsdet", mmrsdet.__version__
    return model
