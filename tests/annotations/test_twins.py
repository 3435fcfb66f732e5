import json

import pytest

from mmrsdet.annotations.coco_folder import COCO
from mmrsdet.annotations.voc import VOC
from mmrsdet.errors import InputError
from tests.annotations.layouts import coco, ground, picture, raster, voc, write

NAMES = list("abcdefghij")


def with_lists(folder, **lists):
    voc(folder, dict.fromkeys(NAMES, "car"))
    for part, names in lists.items():
        write(folder / f"{part}.txt", "\n".join(names))
    return folder


def copy(folder, *names):
    for number, name in enumerate(names):
        picture(folder / f"JPEGImages/{name}.jpg", (96 + 32 * number, 64), seed=names[0])


def test_a_computed_split_keeps_resized_copies_together(tmp_path):
    with_lists(tmp_path)
    before = VOC(tmp_path).partition.parts
    pair = before["train"][0], before["test"][0]
    copy(tmp_path, *pair)
    assert any(set(pair) <= set(names) for names in VOC(tmp_path).partition.parts.values())
    assert VOC(tmp_path, keep_twins=True).partition.parts == before


def test_a_computed_split_keeps_roboflow_copies_together(tmp_path):
    names = [f"tile{n % 5}_png.rf.{n:032x}.png" for n in range(15)]
    for name in names:
        picture(tmp_path / name)
    coco(tmp_path / "_annotations.coco.json", dict.fromkeys(names, "car"), {"car": 1})
    sources = [{name[:5] for name in part} for part in COCO(tmp_path).partition.parts.values()]
    assert list(map(len, sources)) == [3, 1, 1]


def test_fixed_lists_keep_test_and_leave_its_twins_out_of_the_rest(tmp_path):
    with_lists(tmp_path, train="abcde", val="fgh", test="ij")
    copy(tmp_path, "a", "i"), copy(tmp_path, "b", "f"), copy(tmp_path, "g", "j")
    source = VOC(tmp_path)
    splits = {"train": "cde", "val": "fh", "trainval": "bcdefh", "test": "ij"}
    assert {split: "".join(source.read(split).names) for split in splits} == splits
    assert list(map(str, source.read("train").findings)) == [
        "a = i: in train and test; left out of train",
        "b = f: in train and val; left out of train",
    ]
    assert VOC(tmp_path, keep_twins=True).read("train").names == list("abcde")


def test_one_part_may_serve_as_both_val_and_test(tmp_path):
    source = VOC(with_lists(tmp_path, train="abc", val="ij", test="ij"))
    assert source.read("val").names == ["i", "j"]


def test_a_part_that_twins_leave_empty_names_the_cause(tmp_path):
    copy(with_lists(tmp_path), *NAMES)
    with pytest.raises(InputError, match=r"10 images.* are the same picture.*--keep-twins"):
        VOC(tmp_path).read("test")
    write(tmp_path / "train.txt", "a"), write(tmp_path / "test.txt", "b")
    with pytest.raises(InputError, match=r"in a later part too, as a = b.*--keep-twins"):
        VOC(tmp_path).read("train")


def test_overlapping_tiles_are_split_by_blocks_of_ground(tmp_path):
    places = {f"{x}_{y}.tif": (x, y) for x in range(10) for y in range(6)}
    for seed, (name, (x, y)) in enumerate(places.items()):
        raster(tmp_path / name, ground(seed, (96, 64)), west=500_000 + 80 * x, north=50 * y)
    coco(tmp_path / "a.json", dict.fromkeys(places, "car"), {"car": 1})
    source = COCO(tmp_path)
    train, test = ([places[name] for name in source.read(part).names] for part in ("train", "test"))
    assert len(test) == 12 and len(train) >= 12
    # Tiles that meet at a corner share 4% of their ground.
    assert min(max(abs(x - u), abs(y - v)) for x, y in train for u, v in test) == 2


def test_val_is_held_out_of_train_only_on_request(tmp_path):
    copy(with_lists(tmp_path, train="abcdefgh", test="ij"), "a", "b")
    with pytest.raises(InputError, match="--hold-out-val"):
        VOC(tmp_path).read("val")
    source = VOC(tmp_path, hold_out_val=True)
    train, val, both = (source.read(split).names for split in ("train", "val", "trainval"))
    assert sorted(train + val) == both == list("abcdefgh")
    assert 1 <= len(val) <= 2 and ("a" in val) == ("b" in val)
    assert [source.read(split).truth.split for split in ("train", "val", "trainval", "test")] == [
        "supplied/train without val",
        "supplied/val taken from train",
        "supplied/trainval",
        "supplied/test",
    ]


def test_the_commands_hold_out_val_as_training_does(tmp_path):
    from mmrsdet.cli import main

    def exported(*options):
        main(["export-coco", str(tmp_path), "--split", "train", "--out", str(out), *options])
        return [image["id"] for image in json.loads(out.read_text())["images"]]

    out = with_lists(tmp_path, train="abcdefgh", test="ij") / "out.json"
    assert exported() == VOC(tmp_path, hold_out_val=True).read("train").names != list("abcdefgh")
    assert exported("--no-hold-out-val") == list("abcdefgh")


@pytest.mark.parametrize("protocol", ["60-20-20", "20-20-60"])
def test_a_protocol_that_cannot_take_effect_is_an_error(tmp_path, protocol):
    with_lists(tmp_path, train="abc", test="ij")
    with pytest.raises(InputError, match=f"a split of its own .* {protocol} cannot take effect"):
        VOC(tmp_path, protocol)


def test_an_export_tells_its_pictures(tmp_path):
    from mmrsdet.cli import main
    from mmrsdet.imagery.identity import Seen

    out = with_lists(tmp_path, train="abc", test="ij") / "test.json"
    main(["export-coco", str(tmp_path), "--split", "test", "--out", str(out)])
    seen = Seen(image["picture"] for image in json.loads(out.read_text())["images"])
    assert seen.among([tmp_path / f"JPEGImages/{name}.jpg" for name in "ai"]) == [False, True]
