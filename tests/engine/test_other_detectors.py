"""mmdet's own configs on a user's data."""

import json
import shutil
import sys

import pytest

from mmrsdet.annotations.nwpu import NWPU
from mmrsdet.cli import main
from mmrsdet.engine.config import SHIPPED_CONFIGS, read_config, set_data_root
from mmrsdet.errors import InputError
from mmrsdet.settings.tree import DATALOADERS, datasets_of, sections
from tests.runs import CONFIG, saved

RTMDET = "mmdet::rtmdet/rtmdet_tiny_8xb32-300e_coco.py"
FCOS = "mmdet::fcos/fcos_r50-caffe_fpn_gn-head_1x_coco.py"
YOLOX = "mmdet::yolox/yolox_tiny_8xb8-300e_coco.py"
DINO = "mmdet::dino/dino-4scale_r50_8xb2-12e_coco.py"
MASK_RCNN = "mmdet::mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py"
# Thin networks with no download. The pipelines stay as they are.
THIN = {
    RTMDET: "backbone.widen_factor=0.0625 backbone.init_cfg=None neck.in_channels=[16,32,64] "
    "neck.out_channels=8 bbox_head.in_channels=8 bbox_head.feat_channels=8 "
    "bbox_head.exp_on_reg=True",
    FCOS: "backbone.base_channels=4 backbone.init_cfg=None neck.in_channels=[16,32,64,128] "
    "neck.out_channels=32 bbox_head.in_channels=32 bbox_head.feat_channels=32 "
    "bbox_head.stacked_convs=1 test_cfg.score_thr=0",
    YOLOX: "backbone.widen_factor=0.0625 neck.in_channels=[16,32,64] neck.out_channels=8 "
    "bbox_head.in_channels=8 bbox_head.feat_channels=8 test_cfg.score_thr=0",
    DINO: "backbone.base_channels=4 backbone.init_cfg=None backbone.out_indices=[3] "
    "neck.in_channels=[128] encoder.num_layers=1 decoder.num_layers=1 num_queries=40 "
    "dn_cfg.group_cfg.num_dn_queries=4",
}


@pytest.fixture(scope="module")
def own_data(scenes, tmp_path_factory):
    """Fourteen images, with one COCO file and no split."""
    root = tmp_path_factory.mktemp("own")
    main(["export-coco", "nwpu", str(scenes), "--split", "all", "--out", str(root / "labels.json")])
    labels = json.loads((root / "labels.json").read_text())
    labels["images"] = labels["images"][:14]
    ids = {image["id"] for image in labels["images"]}
    labels["annotations"] = [box for box in labels["annotations"] if box["image_id"] in ids]
    for image in labels["images"]:
        name = image["file_name"].rpartition("/")[2]
        shutil.copy(scenes / "positive image set" / name, root)
        image["file_name"] = name
    (root / "labels.json").write_text(json.dumps(labels))
    return root


def written(folder, base, *lines):
    (folder / "own.py").write_text("\n".join([f"_base_ = {base!r}", *lines]))
    return str(folder / "own.py")


def copy_of_own_data(folder, base, root):
    """As version 0.2.1's manual advised."""
    return written(
        folder,
        base,
        'num_classes = "auto"',
        f'own = dict(type="COCOFolderDataset", data_root={str(root)!r}, protocol="60-20-20")',
        'train_dataloader = dict(dataset=dict(**own, split="train"))',
        'test_dataloader = dict(dataset=dict(**own, split="test"))',
    )


@pytest.mark.parametrize("base", THIN, ids=lambda base: base[7:].partition("/")[0])
def test_it_trains_validates_tests_and_detects(base, own_data, tmp_path):
    # Each way of naming the data is taken once.
    config = {
        RTMDET: lambda: [base, "--data-root", str(own_data)],
        FCOS: lambda: [written(tmp_path, base, f"data_root = {str(own_data)!r}")],
    }.get(base, lambda: [copy_of_own_data(tmp_path, base, own_data)])()
    settings = ["randomness.seed=0", *(f"model.{setting}" for setting in THIN[base].split())]
    settings += [f"{loader}.num_workers=0" for loader in DATALOADERS]
    settings += [f"{loader}.dataset.indices=1" for loader in DATALOADERS[1:]]
    settings += [f"train_dataloader{'.dataset' * (1 + (base == YOLOX))}.indices=1"]
    run = str(tmp_path / "run")
    main(["train", *config, "--epochs", "1", "--work-dir", run, "--cfg-options", *settings])
    (best,) = (tmp_path / "run").glob("best_*.pth")
    assert tuple(saved(best)["meta"]["dataset_meta"]["classes"]) == NWPU.CLASSES

    main(["test", run, "--work-dir", run, "--out", str(tmp_path / "test.json")])
    found = json.loads((tmp_path / "test.json").read_text())
    assert found and {box["category_id"] for box in found} <= set(range(1, 11))
    with pytest.raises(SystemExit, match="trained on"):
        main(["test", run, "--work-dir", run, "--split", "train"])
    out = tmp_path / "detect.json"
    main(["detect", str(own_data / "001.jpg"), "--checkpoint", str(best), "--out", str(out)])
    assert json.loads(out.read_text())


@pytest.mark.parametrize("base", THIN)
def test_only_the_data_changes(base, tmp_path):
    stock, ours = read_config(base), read_config(copy_of_own_data(tmp_path, base, "data/own"))

    def steps(config):
        parts = sections([config[loader]["dataset"] for loader in DATALOADERS])
        return [part["type"] for part in parts if "type" in part and "data_root" not in part]

    assert steps(ours) == steps(stock)
    datasets = [datasets_of(ours[loader])[0] for loader in DATALOADERS]
    assert [dataset.split for dataset in datasets] == ["train", "val", "test"]
    assert {(each.type, each.data_root) for each in datasets} == {("COCOFolderDataset", "data/own")}
    assert ours.val_evaluator.type == ours.test_evaluator.type == "GIoUMetric"
    assert read_config(ours).to_dict() == ours.to_dict()
    assert datasets_of(stock.train_dataloader)[0].type == "CocoDataset"


def test_training_on_trainval_never_validates_on_it(tmp_path):
    lines = 'data_root = "own"', 'train_dataloader = dict(dataset=dict(split="trainval"))'
    config = read_config(written(tmp_path, FCOS, *lines))
    assert config.val_dataloader is None and "val_interval" not in config.train_cfg


def test_a_config_with_its_own_ann_file_keeps_mmdets_dataset(tmp_path):
    own = 'dict(dataset=dict(data_root="own", ann_file="mine.json"))'
    config = read_config(written(tmp_path, FCOS, *(f"{name} = {own}" for name in DATALOADERS)))
    set_data_root(config, tmp_path)
    assert config.train_dataloader.dataset.type == "CocoDataset"
    assert config.test_evaluator.type == "CocoMetric"


def test_data_in_cocos_own_layout_keeps_mmdets_dataset_and_gets_its_classes(own_data, tmp_path):
    (tmp_path / "annotations").mkdir()
    for part in ("train", "val"):
        shutil.copy(own_data / "labels.json", tmp_path / f"annotations/instances_{part}2017.json")
    config = read_config(MASK_RCNN)
    set_data_root(config, tmp_path)
    dataset = config.train_dataloader.dataset
    assert dataset.type == "CocoDataset" and dataset.metainfo.classes == NWPU.CLASSES
    assert config.val_evaluator.ann_file == str(tmp_path / "annotations/instances_val2017.json")


@pytest.mark.parametrize("content", [b"", b"not a picture", None])
def test_an_unreadable_image_of_mmdets_own_dataset_is_one_message(
    own_data, trained, tmp_path, content
):
    if content is not None:
        (tmp_path / "001.jpg").write_bytes(content)
    config = written(
        tmp_path,
        f"mmrsdet::demo/{CONFIG}.py",
        "test_dataloader = dict(dataset=dict(_delete_=True, type='CocoDataset', "
        f"ann_file={str(own_data / 'labels.json')!r}, data_prefix=dict(img={str(tmp_path)!r}), "
        f"metainfo=dict(classes={NWPU.CLASSES}), test_mode=True, "
        "pipeline=_base_.test_dataloader.dataset.pipeline))",
    )
    with pytest.raises(SystemExit, match=r"error: \S+001\.jpg cannot be read as an image"):
        main(["test", config, str(trained), "--allow-fit-images", "--work-dir", str(tmp_path)])


def test_a_mask_model_given_only_boxes_is_refused(own_data, tmp_path):
    config = written(tmp_path, MASK_RCNN, "model = dict(backbone=dict(init_cfg=None))")
    with pytest.raises(SystemExit, match="mask model, but its dataset gives only boxes"):
        main(["train", config, "--data-root", str(own_data), "--work-dir", str(tmp_path / "run")])


@pytest.mark.parametrize(
    "base", ["../nowhere.py", "mmdet::fcos/nowhere.py", "mmrsdet::ablation/nowhere.py"]
)
def test_a_missing_base_is_named(base, tmp_path):
    with pytest.raises(InputError, match=r"own\.py needs a file that is missing.*nowhere\.py"):
        read_config(written(tmp_path, base))


def test_a_misspelt_config_of_mmdets_gets_a_suggestion():
    with pytest.raises(InputError, match=r"did you mean yolox_tiny_8xb8-300e_coco\.py"):
        read_config("mmdet::yolox/yolox_tiny_8xb8_300e_coco.py")
    assert read_config(f"mmrsdet::demo/{CONFIG}.py").filename.startswith(str(SHIPPED_CONFIGS))


@pytest.fixture
def with_module(tmp_path, monkeypatch):
    """Writes a config and the module that it imports into a new folder."""
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def write(name, code):
        (folder := tmp_path / name).mkdir()
        (folder / "my_parts.py").write_text(code)
        imports = 'custom_imports = dict(imports=["mmrsdet.plugin", "my_parts"])'
        return written(folder, f"mmrsdet::demo/{CONFIG}.py", imports)

    yield write
    sys.modules.pop("my_parts", None)


def test_a_module_beside_the_config_imports_also_for_a_copy_elsewhere(with_module, tmp_path):
    config = read_config(with_module("first", "ANSWER = 42"))
    assert sys.modules.pop("my_parts").ANSWER == 42
    sys.path.remove(str(tmp_path / "first"))
    config.dump(tmp_path / "copy.py")
    read_config(tmp_path / "copy.py")
    assert sys.modules["my_parts"].ANSWER == 42
    with pytest.raises(InputError, match="has the same name as"):
        read_config(with_module("second", "ANSWER = 7"))


def test_a_fault_in_that_module_is_named(with_module):
    with pytest.raises(InputError, match="No module named 'not_installed'"):
        read_config(with_module("first", "import not_installed"))
