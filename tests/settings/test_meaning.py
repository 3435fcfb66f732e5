import pytest
import torch

from mmrsdet.annotations.dota_text import CLASSES
from mmrsdet.engine.config import read_config
from mmrsdet.engine.inference import load_detector
from mmrsdet.engine.stock import stock_config
from mmrsdet.errors import InputError
from mmrsdet.settings.meaning import refuse_other_meaning
from tests.detectors import build, narrow_config
from tests.runs import CONFIG


@pytest.fixture(scope="module")
def config():
    return read_config(CONFIG)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("roi_head.bbox_head.bbox_coder.target_stds", [0.05, 0.05, 0.1, 0.1]),
        ("rpn_head.bbox_coder.target_means", [1, 0, 0, 0]),
        ("rpn_head.anchor_generator.scales", [8]),
        ("rpn_head.anchor_generator.ratios", [2.0, 1.0, 0.5]),
        ("rpn_head.anchor_generator.center_offset", 0.5),
        ("data_preprocessor.std", [1, 1, 1]),
        ("data_preprocessor.bgr_to_rgb", False),
        ("backbone.style", "caffe"),
        ("roi_head.bbox_roi_extractor.roi_layer.aligned", False),
        ("roi_head.bbox_roi_extractor.featmap_strides", [8, 16, 32, 64]),
    ],
)
def test_a_setting_that_would_misread_the_weights_is_named(config, trained, key, value):
    with pytest.raises(InputError, match=f"trained with model.{key} = "):
        load_detector(read_config(config, {f"model.{key}": value}), trained)


def test_settings_for_running_and_spelt_out_defaults_are_free(config, trained):
    free = {
        "model.test_cfg.rcnn.score_thr": 0.5,
        "model.precision": "fp32",
        "model.backbone.frozen_stages": 1,
        "model.rpn_head.anchor_generator.center_offset": 0,
        "model.rpn_head.anchor_generator.scales": (6.0,),
        "model.roi_head.bbox_roi_extractor.fusion": "concat",
    }
    assert load_detector(read_config(config, free), trained).test_cfg.rcnn.score_thr == 0.5
    assert load_detector(stock_config(config), trained).roi_head.bbox_head.num_classes == 10


def test_arms_with_the_same_shapes_do_not_take_each_others_weights():
    checkpoint = {"meta": {"cfg": read_config("fpn-mlff-sum_small_nwpu").pretty_text}}
    with pytest.raises(InputError, match="fusion = 'sum', not 'one level'"):
        refuse_other_meaning(read_config("fpn_small_nwpu").model, checkpoint, "a.pth")


# What mmrotate 0.x stores, cut down to the parts that the guard reads.
MMROTATE_0X = """
data = dict(test=dict(pipeline=[dict(
    type="Normalize", mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], to_rgb=True)]))
model = dict(
    type="OrientedRCNN",
    rpn_head=dict(type="OrientedRPNHead", bbox_coder=dict(
        type="MidpointOffsetCoder", angle_range="le90", target_stds=[1, 1, 1, 1, 0.5, 0.5])),
    roi_head=dict(
        bbox_roi_extractor=dict(type="RotatedSingleRoIExtractor", roi_layer=dict(
            type="RoIAlignRotated", out_size=7, sample_num=2, clockwise=True)),
        bbox_head=dict(bbox_coder=dict(
            type="DeltaXYWHAOBBoxCoder", angle_range='le90', norm_factor=None, edge_swap=True,
            proj_xy=True, target_stds=(0.1, 0.1, 0.2, 0.2, 0.1)))))
"""


@pytest.fixture(scope="module")
def dota():
    return read_config("oriented-rcnn_r50_dota")


@pytest.mark.parametrize(
    ("setting", "other", "named"),
    [
        ('"le90"', '"oc"', "rpn_head.bbox_coder.angle_version = 'oc'"),
        ("edge_swap=True,", "", "edge_swap = False"),
        ("proj_xy=True", "proj_xy=False", "proj_xy = False"),
        ("norm_factor=None", "norm_factor=2", "norm_factor = 2"),
        (", clockwise=True", "", "clockwise = False"),
        ("0.2, 0.1)", "0.2, 0.05)", "target_stds"),
        ("to_rgb=True", "to_rgb=False", "bgr_to_rgb = False"),
    ],
)
def test_mmrotates_weights_are_taken_only_in_our_conventions(dota, setting, other, named):
    refuse_other_meaning(dota.model, {"meta": {"config": MMROTATE_0X}}, "a.pth")
    changed = {"meta": {"config": MMROTATE_0X.replace(setting, other)}}
    with pytest.raises(InputError, match=named):
        refuse_other_meaning(dota.model, changed, "a.pth")


def test_oriented_weights_keep_their_coders_and_their_fusion(dota):
    checkpoint = {"meta": {"cfg": dota.pretty_text}}
    for key, value, named in (
        ("rpn_head.bbox_coder.target_stds", [1.0] * 6, "target_stds"),
        ("roi_head.bbox_head.bbox_coder.type", "DeltaXYWHBBoxCoder", "'OrientedDeltaCoder', not"),
        ("roi_head.bbox_roi_extractor.type", "MultiLevelFusionRoIExtractor", "'one level', not"),
    ):
        with pytest.raises(InputError, match=named):
            refuse_other_meaning(read_config(dota, {f"model.{key}": value}).model, checkpoint, "a")


@pytest.mark.parametrize("names", [None, tuple("abcdefghijklmnop")])
def test_weights_without_class_names_take_dotas(tmp_path, names):
    count = len(names or CLASSES[:15])
    config = narrow_config("oriented-rcnn_r50_dota")
    config.model.roi_head.bbox_head.num_classes = count
    weights = build(config.model).state_dict()
    meta = {"CLASSES": names, "config": MMROTATE_0X}
    torch.save({"state_dict": weights, "meta": meta} if names else weights, tmp_path / "a.pth")
    classes = load_detector(config, tmp_path / "a.pth").dataset_meta["classes"]
    assert tuple(classes) == tuple(names or CLASSES[:15])
