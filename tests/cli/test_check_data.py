import json

import numpy as np
import pytest
from PIL import Image

from mmrsdet.annotations.rsod import RSOD
from mmrsdet.cli import main
from mmrsdet.drawing import class_colours
from tests.annotations.layouts import dior, picture, rsod, voc_object, voc_xml, write


def check(dataset, root, *options):
    main(["check-data", dataset, str(root), "--out", str(root / "report.json"), *options])


def report_in(root):
    report = json.loads((root / "report.json").read_text())
    return report, {fault: len(cases) for fault, cases in report["findings"].items() if cases}


def test_the_report_counts_and_lists_every_repair(tmp_path, capsys):
    rsod(tmp_path, 5)
    boxes = [(0, 0, 50, 50), (0, 0, 50, 50), (-5, 0, 9, 4), (3, 3, 3, 3)]
    labels = voc_xml(*(voc_object("oiltank", box) for box in boxes), size=(9, 9))
    write(tmp_path / "oiltank/Annotation/xml/oiltank_2.xml", labels)
    for number in (1, 4, 9):
        picture(tmp_path / f"overpass/JPEGImages/overpass_{number}.jpg", seed="same")
    check("rsod", tmp_path, "--sheet", str(tmp_path / "sheet.png"))
    report, faults = report_in(tmp_path)
    assert report["classes"] == {"aircraft": 5, "oiltank": 7, "overpass": 5, "playground": 5}
    assert sum(split["boxes"] for split in report["splits"].values()) == 22
    assert report["splits"]["val"]["fingerprint"] == RSOD(tmp_path).read("val").truth.fingerprint
    assert report["box_sizes"] == dict(min=6, median=30, max=50, small=20, medium=2, large=0)
    assert report["densest"][0] == {"image": "oiltank_2", "boxes": 3}
    assert report["duplicates"] == [["overpass_1", "overpass_4"]]
    assert faults == dict(no_labels=1, no_area=1, clipped=1, wrong_size=1, doubled=1)
    assert "20 images, 22 boxes" in capsys.readouterr().out
    # The first cell shows aircraft_1 at 396 / 96 times its size, under a caption.
    sheet = np.asarray(Image.open(tmp_path / "sheet.png"))
    assert class_colours([0])[0] in map(tuple, sheet[16 + 150, 2 + 38 : 2 + 44])


def test_every_unreadable_file_is_listed_and_the_command_fails(tmp_path):
    dior(tmp_path, "Annotations", "JPEGImages")
    write(tmp_path / "Annotations/00001.xml", "<annotation>")
    write(tmp_path / "Annotations/05862.xml", voc_xml(voc_object("yacht")))
    write(tmp_path / "JPEGImages/05863.jpg", "")
    cut = picture(tmp_path / "JPEGImages/11726.jpg", (400, 400))
    write(cut, cut.read_bytes()[:3000])
    with pytest.raises(SystemExit, match="files that cannot be read: 4"):
        check("dior", tmp_path)
    _, faults = report_in(tmp_path)
    assert (faults["broken_labels"], faults["broken_image"]) == (2, 2)
    assert (tmp_path / "report-contact-sheet.jpg").is_file()


def test_identical_images_across_fixed_lists_are_reported(tmp_path):
    dior(tmp_path, images="JPEGImages")
    for name in ("05863", "23463"):
        picture(tmp_path / f"JPEGImages/{name}.jpg", seed="same")
    check("dior", tmp_path)
    assert [leak["file"] for leak in report_in(tmp_path)[0]["findings"]["leak"]] == [
        "05863 = 23463"
    ]


def test_a_missing_folder_is_one_message(tmp_path):
    with pytest.raises(SystemExit, match="nowhere is not a folder"):
        check("nwpu", tmp_path / "nowhere")
