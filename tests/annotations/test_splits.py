import pytest

from mmrsdet.annotations.splits import part_named_in, protocol_shares, read_list
from mmrsdet.errors import InputError
from tests.annotations.layouts import write

KNOWN = {"001", "002", "site 3.b"}


@pytest.mark.parametrize(
    "content",
    [
        "001\nsite 3.b\n",
        "\ufeff001 \r\n\r\nsite 3.b",
        "001\rsite 3.b\r",
        "# mine\n001.JPG\nSite 3.b.xml\n001\n",
        "C:\\data\\001.jpg\n./images/site 3.b.png\n",
        '"1",,\n"site 3.b",,\n,,\n',
    ],
)
def test_lists_as_people_save_them(tmp_path, content):
    assert read_list(write(tmp_path / "list.txt", content), KNOWN) == ["001", "site 3.b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("001\n\n004\n", "list.txt, line 3: '004' is no image"),
        ("001 002\n", "list.txt, line 1"),
        ("001\n".encode("utf-16"), "save it as UTF-8"),
        ("001\n".encode("utf-16-le"), "save it as UTF-8"),
    ],
)
def test_faulty_lists_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_list(write(tmp_path / "list.txt", content), KNOWN)


def test_a_name_in_two_folders_needs_its_folder(tmp_path):
    known = {"a/1.jpg", "b/1.jpg"}
    assert read_list(write(tmp_path / "list.txt", "/data/b/1.jpg"), known) == ["b/1.jpg"]
    with pytest.raises(InputError, match=r"could be a/1\.jpg or b/1\.jpg"):
        read_list(write(tmp_path / "list.txt", "1.jpg"), known)


@pytest.mark.parametrize(
    ("path", "part"),
    [("instances_val2017.json", "val"), ("Valid/a", "val"), ("latest", None), ("train/test", None)],
)
def test_part_named_in(path, part):
    assert part_named_in(path) == part


def test_an_unknown_protocol_lists_the_known_ones():
    with pytest.raises(InputError, match="20-20-60, 50-20-30, 60-20-20"):
        protocol_shares("80-10-10")
