"""Refuse a model whose prediction is not the one that `graph.Prediction` makes."""

from collections.abc import Iterator
from typing import Any

from mmdet import models
from mmdet.models.task_modules import AnchorGenerator, DeltaXYWHBBoxCoder

from mmrsdet.errors import InputError
from mmrsdet.exporting.graph import final_settings, is_oriented, stages_of
from mmrsdet.models.proposals import is_plain_nms
from mmrsdet.settings.tree import type_name

# The methods through which mmdet's classes depart from a plain prediction.
_PREDICTING = (
    *("predict", "predict_bbox", "predict_by_feat", "_predict_by_feat_single"),
    *("_bbox_post_process", "_bbox_forward", "_refine_roi", "regress_by_class"),
)
_FOLLOWED = {
    base
    for kind in (
        *(models.TwoStageDetector, models.RPNHead, models.BBoxHead),
        *(models.StandardRoIHead, models.CascadeRoIHead),
    )
    for base in kind.__mro__
}
_STEPS = ("LoadImageFromNDArray", "Resize", "PackDetInputs")


def refusal(source: str, reason: str) -> InputError:
    return InputError(
        f"{source} cannot be exported to ONNX: {reason}. It can be exported as a folder, which "
        "torch runs"
    )


def refuse_unsupported(detector: Any, steps: list[dict], source: str) -> None:
    """`steps` are those of `array_pipeline`."""
    if reason := next(_reasons(detector, steps), None):
        raise refusal(source, reason)


def _reasons(detector: Any, steps: list[dict]) -> Iterator[str]:
    """Each may rely on there being none before it."""
    if not (isinstance(detector, models.TwoStageDetector) and detector.with_rpn):
        yield f"{type(detector).__name__} is not a Faster, Cascade or Oriented R-CNN"
    if detector.with_mask:
        yield "it predicts masks, and the file would hold only boxes"
    yield from _own_ways(detector, detector.rpn_head, detector.roi_head)
    heads = [head for _, head in stages_of(detector)]
    yield from _own_ways(*heads)
    if any(head.custom_cls_channels or not head.with_reg for head in heads):
        yield "its box head does not end in a softmax and a box"
    if not detector.rpn_head.use_sigmoid_cls:
        yield "its RPN does not end in a sigmoid"
    coders = [head.bbox_coder for head in (detector.rpn_head, *heads)]
    for part in (detector.rpn_head.prior_generator, *coders):
        if type(part) not in (AnchorGenerator, DeltaXYWHBBoxCoder) and not _is_ours(type(part)):
            yield f"{type(part).__name__} is not among the anchors and coders that are known"
    final = "nms_rotated" if is_oriented(detector) else "nms"
    for nms, kind in (detector.test_cfg.rpn.nms, "nms"), (final_settings(detector).nms, final):
        if not is_plain_nms(nms, kind):
            yield f"ONNX has only plain suppression, and test_cfg asks for {dict(nms)}"
    if type_name({"type": type(detector.data_preprocessor)}) not in (
        "DetDataPreprocessor",
        "BandsPreprocessor",
    ):
        yield f"{type(detector.data_preprocessor).__name__} prepares images in its own way"
    if (names := list(map(type_name, steps))) not in (list(_STEPS), list(_STEPS[::2])):
        yield f"its test pipeline does more than resize once ({', '.join(names[1:-1])})"
    if steps[1].get("scale") and not steps[1].get("keep_ratio"):
        yield "it squeezes every image to one size"


def _own_ways(*parts: Any) -> Iterator[str]:
    for kind in (kind for part in parts for kind in type(part).__mro__):
        if kind not in _FOLLOWED and not _is_ours(kind) and vars(kind).keys() & set(_PREDICTING):
            yield f"{kind.__name__} predicts in its own way"


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("mmrsdet.")
