import pytest
import torch
from mmdet.apis import DetInferencer, init_detector
from mmengine.config import Config

from mmrsdet.engine.config import SHIPPED_CONFIGS, read_config
from mmrsdet.errors import InputError
from mmrsdet.settings.trusted import stored_config
from tests.runs import CONFIG_FILE, saved


def read(text):
    return stored_config({"meta": {"cfg": text}}, "a.pth")


@pytest.mark.parametrize(
    "base",
    [
        "mmdet::rtmdet/rtmdet_tiny_8xb32-300e_coco.py",
        "mmdet::dino/dino-4scale_r50_8xb2-12e_coco.py",
        f"{SHIPPED_CONFIGS}/baselines/mask-rcnn_r50_nwpu.py",
    ],
)
def test_an_ordinary_config_reads_as_mmengine_reads_it(base):
    text = Config.fromstring(f"_base_ = {base!r}", ".py").pretty_text
    executed = Config.fromstring(text, ".py")
    assert read(text).model == executed.model
    assert read(text).test_dataloader == executed.test_dataloader


def test_the_class_paths_of_python_style_configs_are_accepted():
    assert read("model = dict(type='mmdet.models.backbones.ResNet', limit=inf)").model.limit > 1e99


@pytest.mark.parametrize(
    "text",
    [
        "import os",
        "model = open('made', 'w')",
        "model = dict(type='os.mkdir', path='made')",
        "model = dict(type='mmengine.utils.misc.subprocess.Popen', args='true')",
        "model = dict(type='FastDetector', architecture='os.mkdir', path='made')",
        "model = dict(test_cfg=dict(nms=dict(type='print(1)')))",
        "model = dict(type='EnsembleDetector', members=dict(a=dict(config='other.py')))",
        "model = " + "[" * 1000,
    ],
)
def test_a_config_that_would_run_code_is_refused(text):
    with pytest.raises(InputError, match=r"config in a\.pth would run code"):
        read(text)


def test_the_inferencer_needs_only_the_weights_and_never_runs_their_config(
    scenes, trained, tmp_path
):
    image = str(scenes / "positive image set/001.jpg")
    expected = DetInferencer(read_config(CONFIG_FILE), str(trained))(image)["predictions"]
    assert expected[0]["scores"]
    assert DetInferencer(weights=str(trained))(image)["predictions"] == expected

    checkpoint, path = saved(trained), str(tmp_path / "strange.pth")
    checkpoint["meta"]["cfg"] += f"\nopen({str(tmp_path / 'made')!r}, 'w')"
    checkpoint["message_hub"]["runtime_info"]["cfg"] = checkpoint["meta"]["cfg"]
    torch.save(checkpoint, path)
    with pytest.raises(InputError, match="would run code"):
        DetInferencer(weights=path)
    assert DetInferencer(str(CONFIG_FILE), path)(image)["predictions"] == expected
    assert not (tmp_path / "made").exists()


def test_auto_sizes_the_heads_under_mmdets_loaders(trained, tmp_path):
    (config := tmp_path / "own.py").write_text(
        f"_base_ = {str(CONFIG_FILE)!r}\nnum_classes = 'auto'\n"
        "model = dict(roi_head=dict(bbox_head=dict(num_classes=80)))"
    )
    weight = saved(trained)["state_dict"]["roi_head.bbox_head.fc_cls.weight"]
    for model in (
        init_detector(config, str(trained), device="cpu"),
        DetInferencer(str(config), str(trained), device="cpu").model,
    ):
        assert torch.equal(model.roi_head.bbox_head.fc_cls.weight, weight)


def test_mmdets_loader_refuses_other_coders_too(trained):
    other = {"model.roi_head.bbox_head.bbox_coder.target_stds": [1, 1, 1, 1]}
    with pytest.raises(InputError, match="target_stds"):
        init_detector(CONFIG_FILE, str(trained), device="cpu", cfg_options=other)
