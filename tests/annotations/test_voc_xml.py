import pytest

from mmrsdet.annotations import voc_xml as reader
from mmrsdet.annotations.names import Classes
from mmrsdet.annotations.per_image import Labels
from mmrsdet.errors import InputError
from tests.annotations.layouts import voc_object, voc_xml, write

CLASSES = Classes(["ship", "storage tank"])
CLEAN = voc_xml(
    voc_object("ship", (1, 2, 30.5, 40)),
    voc_object("storage tank", (-5, 6, 7, 8), "<pose>Left</pose><difficult>1</difficult>"),
)
EXPECTED = Labels(("ship", "storage tank"), (1, 2, 30.5, 40, -5, 6, 7, 8), (False, True), (96, 64))


def read(tmp_path, content, classes=CLASSES):
    return reader.read_xml(str(write(tmp_path / "a.xml", content)), classes)


def swap(old, new):
    assert old in CLEAN
    return CLEAN.replace(old, new)


SAVED_FORMS = {
    "clean": CLEAN,
    "crlf": swap("\n", "\r\n"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "gbk": ('<?xml version="1.0" encoding="GBK"?>' + swap("old name", "机场")).encode("gbk"),
    "padded": swap(">ship<", ">\n  ship <").replace(">40<", "> 40.0 <"),
    "namespace": swap("<annotation>", '<annotation xmlns="urn:labels" verified="yes">'),
    "capitals": swap("object>", "Object>").replace("xmin>", "XMin>"),
    "tag order": swap("<xmax>7</xmax><ymax>8</ymax>", "<ymax>8</ymax><xmax>7</xmax>"),
    "owner": swap("<size>", "<owner><name>A university</name></owner><size>"),
    "commented object": swap("</annotation>", f"<!--{voc_object('ship')}--></annotation>"),
    "cdata": swap(">ship<", "><![CDATA[ship]]><"),
    "true": swap("<difficult>1", "<difficult>True"),
    "exponent": swap("30.5", "3.05e1"),
    "part": swap("<pose>", voc_object("lid").replace("object", "part") + "<pose>"),
    "wrapped": swap("</size>", "</size><objects>").replace("</anno", "</objects></anno"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_read_alike(tmp_path, form):
    assert read(tmp_path, SAVED_FORMS[form]) == EXPECTED


def test_objects_that_are_all_commented_out_are_not_read(tmp_path):
    assert read(tmp_path, voc_xml("<!--", voc_object("ship"), "-->")).classes == ()


def rotated(angle):
    attribute = f"<attribute><name>rotation</name><value>{angle}</value></attribute>"
    return voc_xml(voc_object("ship", extra=f"<attributes>{attribute}</attributes>"))


def test_a_rotation_of_zero_is_horizontal(tmp_path):
    assert read(tmp_path, rotated(0.0)).classes == ("ship",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (swap("storage tank", "tnak"), "line 5: unknown class 'tnak'"),
        (swap("30.5", "30,5"), "line 4: <xmax> is '30,5'"),
        (swap("30.5", "nan"), "line 4: <xmax> is 'nan'"),
        (swap("<ymax>8</ymax>", ""), "line 5: <bndbox> has 0 <ymax>"),
        (swap("ymax>", "xmax>"), "line 4: <bndbox> has 2 <xmax>"),
        (swap("<name>ship</name>", "<name>ship</name>" * 2), "line 4: <object> has 2 <name>"),
        (swap("<name>ship</name>", "<name/>"), "line 4: <name> is empty"),
        (swap("<difficult>1", "<difficult>maybe"), "line 5: <difficult> is 'maybe'"),
        (swap("</annotation>\n", ""), "line 6: broken or truncated XML"),
        ("", "line 1: broken or truncated XML"),
        (swap("annotation>", "annotations>"), "line 1: <annotations> is not VOC's"),
        (swap("bndbox", "robndbox"), "line 4: <robndbox> has 0 <cx>"),
        (swap("xmin", "x0"), "line 4: <bndbox> has 0 <y0>"),
        (swap("</bndbox>", "<angle>30</angle></bndbox>"), "line 4: an <angle> in <bndbox>"),
    ],
)
def test_errors_name_the_file_and_line(tmp_path, content, message):
    with pytest.raises(InputError, match=f"a.xml, {message}"):
        read(tmp_path, content)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_entities_are_refused(tmp_path, encoding):
    content = '<!DOCTYPE annotation [<!ENTITY s "ship">]>' + CLEAN
    with pytest.raises(InputError, match="entities"):
        read(tmp_path, content.encode(encoding))


def test_files_past_the_limit_are_refused(tmp_path):
    file = write(tmp_path / "a.xml", CLEAN)
    with file.open("ab") as stream:
        stream.truncate((reader.MAX_MIB << 20) + 1)
    with pytest.raises(InputError, match="larger than 32 MiB"):
        reader.read_xml(str(file), CLASSES)
