import pytest

from mmrsdet.engine.config import read_config
from mmrsdet.engine.inference import load_detector
from mmrsdet.engine.stock import stock_config
from mmrsdet.errors import InputError
from mmrsdet.settings.meaning import refuse_other_meaning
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
