from pathlib import Path

import pytest

from mmrsdet.engine.config import SHIPPED_CONFIGS, read_config
from mmrsdet.engine.ensemble_detector import final_checkpoint

CONFIGS = sorted(SHIPPED_CONFIGS.glob("[!_]*/*.py"))
ARMS = [path for path in CONFIGS if path.parent.name == "ablation"]


def test_names_are_unique_as_mim_needs():
    names = [path.name for path in SHIPPED_CONFIGS.rglob("*.py")]
    assert [path.name for path in CONFIGS if names.count(path.name) > 1] == []
    assert len(ARMS) == 6 * 3 + 2


@pytest.mark.parametrize("path", ARMS, ids=lambda path: path.stem)
def test_an_arm_differs_from_its_baseline_only_as_its_name_says(path):
    arm, tier = path.stem.split("_", 1)
    config, expected = read_config(path), read_config(f"fpn_{tier}")
    head = expected.model.roi_head
    if "mlff" in arm:
        head.bbox_roi_extractor.type = "MultiLevelFusionRoIExtractor"
        head.bbox_head.in_channels *= 4
    if "giou" in arm:
        loss = dict(type="IGIoULoss" if "igiou" in arm else "GIoULoss", loss_weight=10)
        head.bbox_head.pop("loss_bbox")
        head.bbox_head.update(reg_decoded_bbox=True, loss_bbox=loss)
    assert config.to_dict() == expected.to_dict()
    assert config.model.type == "FastDetector"
    assert config.train_dataloader.dataset.split == "trainval"


def test_the_recipes_second_cycle_starts_where_the_first_ends():
    first, second = (read_config(f"cascade-mlff-igiou{n}_convnext_nwpu") for n in ("", "-refined"))
    assert Path(second.load_from) == final_checkpoint(first) and second.model == first.model


@pytest.mark.parametrize("tier", ["small_hrsc", "r50_hrsc", "r50_dior", "r50_dota"])
def test_an_oriented_arm_differs_from_its_baseline_by_mlff_and_igiou_alone(tier):
    config, expected = (read_config(f"oriented-rcnn{arm}_{tier}") for arm in ("-mlff-igiou", ""))
    head = expected.model.roi_head
    head.bbox_roi_extractor.type = "MultiLevelFusionRoIExtractor"
    head.bbox_head.in_channels *= 4
    head.bbox_head.reg_decoded_bbox = True
    head.bbox_head.loss_bbox = dict(type="OrientedIGIoULoss", loss_weight=10)
    assert config.to_dict() == expected.to_dict()
