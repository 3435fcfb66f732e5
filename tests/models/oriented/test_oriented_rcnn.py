import pytest
import torch

from mmrsdet.engine.config import read_config
from mmrsdet.errors import InputError
from mmrsdet.models.fast.assigner import StreamingAssigner
from mmrsdet.models.fast.rpn import SparseRPNHead
from mmrsdet.ops import oriented_iou
from mmrsdet.settings.box_kind import fit_box_kind
from tests.detectors import batch, build, detections, distance, gradients, losses, narrow_config

PLAIN, CASCADE = "oriented-rcnn_r50_dota", "oriented-cascade_convnext_hrsc"
HEAD = "model.roi_head.bbox_head"


def test_the_fast_path_computes_what_mmdets_own_code_does():
    settings = narrow_config(PLAIN, {"model.precision": "fp32"}).model
    fast = build(settings)
    del settings["precision"]
    plain = build(settings | {"type": settings.pop("architecture")})
    assert isinstance(fast.rpn_head, SparseRPNHead)
    assert isinstance(fast.rpn_head.assigner, StreamingAssigner)
    found, expected = losses(fast), losses(plain)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-6)
    (found["loss"] + expected["loss"]).backward()
    assert distance(gradients(fast), gradients(plain)) < 1e-3
    torch.testing.assert_close(*(detections(m).bboxes for m in (fast, plain)), rtol=0, atol=0.01)


@pytest.mark.parametrize("objects", [(2, 0), (0, 0)])
def test_images_with_no_object_give_every_weight_a_finite_gradient(objects):
    model = build(narrow_config(CASCADE).model).train()
    model.parse_losses(model(**batch(model, objects=objects), mode="loss"))[0].backward()
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.requires_grad)


@pytest.mark.parametrize("name", [PLAIN, CASCADE])
@pytest.mark.parametrize("nothing", [{"rpn.min_bbox_size": 1e6}, {"rcnn.score_thr": 1}])
def test_finding_nothing_gives_five_columns(name, nothing):
    config = narrow_config(name)
    config.merge_from_dict({f"model.test_cfg.{key}": value for key, value in nothing.items()})
    assert detections(build(config.model)).bboxes.shape == (0, 5)


@pytest.mark.parametrize("agnostic", [True, False])
def test_only_boxes_of_one_class_suppress_each_other(agnostic):
    found = detections(build(narrow_config(PLAIN, {f"{HEAD}.reg_class_agnostic": agnostic}).model))
    overlaps = oriented_iou(found.bboxes, found.bboxes).fill_diagonal_(0)
    alike = found.labels[:, None] == found.labels
    assert overlaps[alike].max() <= 0.1 < overlaps[~alike].max()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({f"{HEAD}.loss_bbox": dict(_delete_=True, type="GIoULoss")}, "is for upright boxes"),
        ({f"{HEAD}.loss_bbox": dict(_delete_=True, type="OrientedGIoULoss")}, "reg_decoded_bbox"),
        ({"model.test_cfg.rcnn.nms.type": "soft_nms"}, "nms_rotated"),
    ],
)
def test_a_part_that_does_not_suit_oriented_boxes_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        detections(build(narrow_config(PLAIN, settings).model))


@pytest.mark.parametrize("kind", ["IoU", "GIoU", "IGIoU"])
def test_each_loss_on_overlap_moves_the_regressor(kind):
    loss = dict(_delete_=True, type=f"Oriented{kind}Loss")
    settings = {HEAD: dict(reg_decoded_bbox=True, loss_bbox=loss)}
    model = build(narrow_config(PLAIN, settings).model)
    losses(model)["loss_bbox"].backward()
    assert (model.roi_head.bbox_head.fc_reg.bias.grad.abs() > 0).all()


@pytest.mark.parametrize(
    ("name", "dataset", "oriented"),
    [
        (CASCADE, "FolderDataset", True),
        ("fpn_small_nwpu", "HRSCDataset", False),
        ("fpn_small_nwpu", "NWPUDataset", None),
    ],
)
def test_a_dataset_gives_the_kind_of_box_that_the_model_learns(name, dataset, oriented):
    config = read_config(name, {"train_dataloader.dataset.type": dataset})
    fit_box_kind(config)
    assert config.train_dataloader.dataset.get("oriented") is oriented
    config.train_dataloader.dataset.oriented = not oriented
    with pytest.raises(InputError, match="is a detector of"):
        fit_box_kind(config)
