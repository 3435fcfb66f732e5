"""DOTA, HRSC2016 and SSDD in the layouts of their downloads."""

import json
import shutil
import zipfile

import pytest

from mmrsdet.annotations.audit import audit
from mmrsdet.annotations.dota import DOTA
from mmrsdet.annotations.formats import open_source
from mmrsdet.cli import main
from mmrsdet.datasets.oriented_sets import DOTADataset, HRSCDataset, SSDDDataset
from mmrsdet.errors import InputError
from tests.annotations.layouts import DIAMOND, cornered, hrsc_xml, picture, tags, voc_xml, write

CORNERS = " ".join(map(str, DIAMOND))
HEADER = "imagesource:GoogleEarth\r\ngsd:0.25\r\n"


@pytest.fixture
def dota(tmp_path):
    root = tmp_path / "DOTA"
    for part, name in (("train", "P0000"), ("train", "P0001"), ("val", "P0003")):
        picture(root / part / f"images/part1/images/{name}.png")
        first = f"{HEADER}{CORNERS} ship 0\r\n{CORNERS} plane 1\r\n" if name != "P0001" else ""
        for folder, text in {
            "labelTxt-v1.0/labelTxt": first,
            f"labelTxt-v1.0/{part}set_reclabelTxt": "0 0 9 0 9 9 0 9 ship 0",
            f"labelTxt-v1.5/DOTA-v1.5_{part}": f"{first}{CORNERS} small-vehicle 0\r\n",
            f"labelTxt-v1.5/DOTA-v1.5_{part}_hbb": "0 0 9 0 9 9 0 9 ship 0",
        }.items():
            write(root / part / folder / f"{name}.txt", text)
    picture(root / "test/images/P0006.png")
    return root


def test_dota_as_downloaded(dota):
    train = DOTADataset(dota.parent, "train").truth
    assert (train.image_ids, train.ignore.tolist()) == (["P0000", "P0001"], [False, True])
    assert (len(train.classes), train.label.tolist()) == (15, [6, 0])
    assert train.shapes.numbers.tolist() == [list(DIAMOND)] * 2
    assert DOTADataset(dota, "val", oriented=False).truth.corners[0].tolist() == [20, 10, 70, 50]


def test_a_version_of_dota_is_chosen(dota):
    assert "--dota-version 1.5" in str(open_source(dota).read().findings[0])
    later = DOTADataset(dota, "trainval", version="1.5").truth
    assert (len(later), len(later.classes)) == (7, 16)
    with pytest.raises(InputError, match=r"labels of DOTA 1\.0 and 1\.5, not of 2\.0"):
        DOTA(dota, version=2.0)
    (dota / "val/labelTxt-v1.0/labelTxt").rename(dota / "val/labelTxt")
    shutil.copytree(dota / "train/labelTxt-v1.0/labelTxt", dota / "train/labelTxt")
    assert DOTA(dota).read().names == ["P0000", "P0001", "P0003"]


def test_the_test_images_of_dota_are_never_background(dota):
    source = open_source(dota, oriented=True)
    assert source.read("test").names == ["P0006"] and "P0006" not in source.read("all").names
    report = audit(source).report
    assert report["fingerprint"] == source.read("all").truth.fingerprint
    assert (report["unlabelled_test_images"], report["splits"]["test"]["images"]) == (1, 1)
    shutil.rmtree(dota / "train"), shutil.rmtree(dota / "val")
    for root in (dota, dota / "test"):
        truth = DOTADataset(root, "test").truth
        assert (truth.image_ids, len(truth.classes), len(truth.oriented)) == (["P0006"], 15, 0)


def test_evaluate_scores_oriented_results_against_oriented_labels(dota, tmp_path):
    # The upright box around the ship, which has nearly twice its area.
    results = write(tmp_path / "found/Task1_ship.txt", "P0003 0.9 20 10 70 10 70 50 20 50").parent
    command = ["evaluate", str(dota), str(results), "--out", str(out := tmp_path / "a.json")]
    main([*command, "--split", "val", "--dota-version", "1.5"])
    report = json.loads(out.read_text())
    assert report["fingerprint"] == DOTADataset(dota, "val", version="1.5").truth.fingerprint
    assert (report["iou/AP50"], report["iou/AP75"]) == (0.5, 0)
    with pytest.raises(SystemExit, match="come without labels"):
        main(command)


def test_unlabelled_images_give_task1_files(trained, scenes, tmp_path, capsys):
    classes = open_source(scenes).read().truth.classes
    picture(tmp_path / "data/train/images/a.png"), picture(tmp_path / "data/test/images/b.png")
    names = (name.replace(" ", "-") for name in classes)
    write(tmp_path / "data/train/labelTxt/a.txt", "".join(f"{CORNERS} {n}\n" for n in names))
    command = ["test", str(trained), "--data-root", str(tmp_path / "data")]
    command += ["--work-dir", str(tmp_path), "--cfg-options"]
    command += ["test_dataloader.dataset.type=DOTADataset", "model.test_cfg.rcnn.score_thr=0"]
    command += ["test_dataloader.dataset.protocol=None"]
    with pytest.raises(SystemExit, match="come without labels"):
        main(command)
    main([*command, "--out", str(tmp_path / "task1.zip")])
    with zipfile.ZipFile(tmp_path / "task1.zip") as archive:
        lines = b"".join(map(archive.read, archive.namelist())).splitlines()
    assert lines and all(line.startswith(b"b ") for line in lines)
    assert "AP50" not in capsys.readouterr().out


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_any_line_end_of_dota_is_read(end, tmp_path):
    picture(tmp_path / "a.png")
    write(tmp_path / "a.txt", f"\ufeff{HEADER} {CORNERS}\tship 0 \r\n\r\n".replace("\r\n", end))
    assert open_source(tmp_path, oriented=True).read().truth.shapes.numbers.tolist() == [[*DIAMOND]]


def test_tiles_of_one_scene_share_a_part(tmp_path):
    for name in (f"s{scene}__1024__{x}___0" for scene in range(5) for x in (0, 824, 1648)):
        picture(tmp_path / f"images/{name}.png")
        write(tmp_path / f"annfiles/{name}.txt", f"{CORNERS} car 0")
    shutil.copy(tmp_path / "images/s0__1024__0___0.png", tmp_path / "images/s4__1024__0___0.png")
    source = DOTA(tmp_path)
    parts = [{name[:2] for name in names} for names in source.partition.parts.values()]
    assert sum(map(len, parts)) == 5 and any({"s0", "s4"} <= part for part in parts)
    assert source.read().truth.classes == ["car"]


def test_hrsc_holds_val_out_where_its_lists_have_none(tmp_path):
    names = [str(100_000_001 + number) for number in range(12)]
    for folder, members in (("FullDataSet", names), ("Train", names[:10]), ("Test", names[10:])):
        for name in members:
            picture(tmp_path / folder / f"AllImages/{name}.bmp", seed=name)
            write(tmp_path / folder / f"Annotations/{name}.xml", hrsc_xml((40, 30, 40, 9, 1)))
    write(tmp_path / "FullDataSet/sysdata.xml", "<sysdata></sysdata>")
    write(tmp_path / "ImageSets/trainval.txt", "\n".join(names[:10]))
    write(tmp_path / "ImageSets/test.txt", "\n".join(names[10:]))
    for root in (tmp_path, tmp_path / "FullDataSet"):
        sizes = [len(HRSCDataset(root, split)) for split in ("train", "val", "trainval", "test")]
        assert sizes == [9, 1, 10, 2]
    write(tmp_path / "ImageSets/val.txt", "\n".join(names[:4]))
    write(tmp_path / "ImageSets/train.txt", "\n".join(names[4:10]))
    assert len(HRSCDataset(tmp_path, "val")) == 4


def test_ssdd_leaves_twins_of_test_images_out(tmp_path):
    names = [f"{number:06}" for number in range(1, 13)]
    ship = voc_xml(cornered("ship", DIAMOND, extra=tags(rotated_bbox_cx=1)))
    for copy in ("RBox_SSDD", "BBox_RBox_PSeg_SSDD"):
        folder = tmp_path / copy / "voc_style"
        for name in names:
            picture(folder / f"JPEGImages/{name}.jpg", seed=int(name) % 11 + 1)
            picture(folder / f"JPEGImages_RBox_GT/{name}.jpg")
            write(folder / f"Annotations/{name}.xml", ship)
        write(folder / "ImageSets/Main/train.txt", "\n".join(names[:11]))
        write(folder / "ImageSets/Main/test.txt", names[11])
    parts = [SSDDDataset(tmp_path, split).truth.image_ids for split in ("train", "val", "test")]
    assert sorted(parts[0] + parts[1]) == list(range(2, 12)) and parts[1] and parts[2] == [12]
    assert len(SSDDDataset(tmp_path / "RBox_SSDD", "all")) == 12
