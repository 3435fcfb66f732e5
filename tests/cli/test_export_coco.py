import subprocess
import sys

import pytest
from pycocotools.coco import COCO

from mmrsdet.cli import main
from tests.annotations.layouts import coco, dior, voc, voc_object, voc_xml, write


def test_dior_exports_from_labels_alone(tmp_path, capsys):
    voc(tmp_path, {"00001": "dam", "11726": "ship"}, images=None)
    objects = (
        voc_object("dam", (1, 2, 11, 99), "<difficult>1</difficult>"),
        voc_object("dam", [5] * 4),
    )
    write(tmp_path / "Annotations/11727.xml", voc_xml(*objects))
    out = tmp_path / "truth.json"
    main(["export-coco", "dior", str(tmp_path), "--split", "test", "--out", str(out)])
    assert "boxes dropped for having no area: 1" in capsys.readouterr().err
    truth = COCO(out)
    assert truth.imgs[11727]["file_name"] == "JPEGImages-test/11727.jpg"
    assert [
        (box["image_id"], truth.cats[box["category_id"]]["name"], box["bbox"], box["iscrowd"])
        for box in truth.anns.values()
    ] == [(11726, "ship", [10, 20, 30, 30], 0), (11727, "dam", [1, 2, 10, 62], 1)]
    assert truth.dataset["info"]["split"] == "official/test"


def test_the_labels_are_never_overwritten(tmp_path):
    file = coco(tmp_path / "a.json", {"1.jpg": "car"}, {"car": 1})
    before = file.read_bytes()
    with pytest.raises(SystemExit, match="one of the inputs"):
        main(["export-coco", "coco", str(tmp_path), "--split", "all", "--out", str(file)])
    assert file.read_bytes() == before


@pytest.mark.parametrize("command", [["export-coco", "--split", "all"], ["check-data"]])
def test_no_torch_is_imported(tmp_path, command):
    arguments = [*command, "dior", str(dior(tmp_path)), "--out", str(tmp_path / "out.json")]
    script = (
        f"import sys; from mmrsdet.cli import main; main({arguments!r}); "
        "assert not {'torch', 'mmengine', 'mmdet'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
