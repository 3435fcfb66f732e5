import json
from importlib.resources import files

import numpy as np
import pytest

from mmrsdet.annotations.nwpu import NWPU
from mmrsdet.annotations.splits import PROTOCOLS, protocol_shares
from mmrsdet.errors import InputError
from tests.annotations.layouts import classes_of, faults_of, nwpu, picture, write

STORED = json.loads((files("mmrsdet.annotations") / "split_lists/nwpu.json").read_bytes())


def read_one(tmp_path, content):
    write(nwpu(tmp_path, 1) / "ground truth/001.txt", content)
    return NWPU(tmp_path).read()


@pytest.mark.parametrize(
    "content",
    [
        "(5,6),(30,40),2 \n(1,2),(3,4),10 \n",
        "\ufeff(  5,6),(30, 40),2\r\n\r\n(1,2),(3,4),10",
        "( 5.0 , 6.0 ) , (30,40) , 02\r(1,2) (3,4)\t10,\r",
        '"(5";"6)";"(30";"40)";"2 "\n;;;;\n(1\t2)\t(3\t4)\t10\n',
        "\uff085\uff0c6\uff09,(30,40),2\n(1,2),(3,4),10",
    ],
)
def test_lines_as_people_save_them(tmp_path, content):
    reading = read_one(tmp_path, content)
    assert reading.truth.corners.tolist() == [[5, 6, 30, 40], [1, 2, 3, 4]]
    assert classes_of(reading) == ["ship", "vehicle"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("(1,2),(3,", "write"),
        ("(1,5;2,5);(3;4);1", "write"),
        ("(1,2),(3,4),1 (5,6),(7,8),1", "write"),
        ("(1,2),(3,4),0", "unknown class 0"),
        ("(1,2),(3,4),11", "unknown class 11"),
        ("(1,2),(3,2),(3,4),(1,4),1", "four corners make an oriented box"),
    ],
)
def test_a_broken_line_is_named(tmp_path, line, message):
    with pytest.raises(InputError, match=f"001.txt, line 3: {message}"):
        read_one(tmp_path, f"(1,2),(3,4),1\n\n{line}\n")


def test_an_empty_label_file_is_not_background(tmp_path):
    write(nwpu(tmp_path, 2) / "ground truth/001.txt", "")
    reading = NWPU(tmp_path).read()
    assert (reading.names, faults_of(reading)) == (["002"], ["NO_LABELS"])


def test_mirrors_and_parent_folders_give_the_same_split(tmp_path):
    expected = NWPU(nwpu(tmp_path / "a")).read("test").truth.fingerprint
    mirror = nwpu(tmp_path / "b/x/NWPU", labels="ground_truth", images="Positive_Image_Set")
    write(mirror / "ground_truth/._001.txt", b"\0\5\26\7")
    write(tmp_path / "b/__MACOSX/NWPU/ground truth/._001.txt", b"\0")
    assert NWPU(tmp_path / "b").read("test").truth.fingerprint == expected
    with pytest.raises(InputError, match="found no labels"):
        NWPU(mirror / "Positive_Image_Set")


def test_two_copies_under_one_root_are_refused(tmp_path):
    nwpu(tmp_path / "a", 1), nwpu(tmp_path / "b", 1)
    with pytest.raises(InputError, match="give one of them"):
        NWPU(tmp_path)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_stored_lists_divide_the_650_images(protocol):
    parts = [text.split() for text in STORED["protocols"][protocol].values()]
    assert [len(names) for names in parts] == [6.5 * share for share in protocol_shares(protocol)]
    assert sorted(name for names in parts for name in names) == [f"{n:03}" for n in range(1, 651)]


def test_a_partial_copy_keeps_the_stored_lists_and_trains_on_no_twin_of_test(tmp_path):
    nwpu(tmp_path, 12)
    for number, total in enumerate(STORED["coordinate_sums"].split()[:12], 1):
        write(tmp_path / f"ground truth/{number:03}.txt", f"(0,0),(1,{int(total) - 1}),1")
    test = [name for name in STORED["protocols"]["20-20-60"]["test"].split() if name <= "012"]
    assert NWPU(tmp_path).read("test").names == test
    other = max({f"{n:03}" for n in range(1, 13)} - set(test))
    for name in (test[0], other):
        picture(tmp_path / f"positive image set/{name}.jpg", seed="same")
    assert NWPU(tmp_path).read("test").names == test
    assert other not in NWPU(tmp_path).read("trainval").names


def test_other_data_in_this_layout_gets_a_split_of_its_own(tmp_path):
    source = NWPU(nwpu(tmp_path))
    assert np.bincount(source.read("train").truth.label).tolist() == [2, 2, 2]
    assert len(source.read("test").names) == 18


def test_negatives_are_optional_and_move_no_positive(tmp_path):
    nwpu(tmp_path)
    with pytest.raises(InputError, match="negative image set is missing"):
        NWPU(tmp_path, negatives=True)
    for number in range(1, 11):
        picture(tmp_path / f"negative image set/{number:03}.jpg")
    without = NWPU(tmp_path).read("test").truth
    both = NWPU(tmp_path, negatives=True).read("test").truth
    assert both.image_ids[:18] == without.image_ids
    assert (len(set(both.image_ids)), len(both)) == (24, len(without))
    assert both.split == "20-20-60 with negatives/test"


def test_the_real_set(real_data):
    source = NWPU(real_data / "nwpu_vhr10")
    counts = np.bincount(source.read().truth.label).tolist()
    assert counts == [757, 302, 655, 390, 524, 159, 163, 224, 124, 598]
    trainval = source.read("trainval")
    assert [each.file for each in trainval.findings if each.fault.name == "LEAK"] == [
        "286 = 073",
        "321 = 285",
    ]
    assert len(trainval.names) == 258
    with_twins = NWPU(real_data / "nwpu_vhr10", keep_twins=True)
    assert with_twins.read("trainval").truth.fingerprint == "609483f1b75f"
    assert source.read("test").truth.fingerprint == "c34dc27f5fe0"
    for protocol in PROTOCOLS:
        for part, names in STORED["protocols"][protocol].items():
            reading = NWPU(real_data / "nwpu_vhr10", protocol, keep_twins=True).read(part)
            assert reading.names == names.split()
            assert len(set(classes_of(reading))) == 10
