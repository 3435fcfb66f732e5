import numpy as np
import pytest
import rasterio
import shapely
from pyogrio import raw, read_info

from mmrsdet.automatic.config_file import config_for
from mmrsdet.cli import main
from mmrsdet.engine.config import read_config
from mmrsdet.settings.box_kind import is_oriented
from tests.annotations.layouts import hrsc_xml, picture, write
from tests.runs import saved

# The chosen network, narrowed and with no download.
NARROW = (
    *("model.backbone.init_cfg=None", "model.backbone.depths=[1,1,1,1]"),
    *("model.test_cfg.rpn.max_per_img=20", "train_cfg.val_interval=5"),
)


def write_ground(folder, east):
    """A four-band, 16-bit scene of bright squares, and their polygons."""
    folder.mkdir(parents=True)
    random = np.random.default_rng(east)
    pixels = random.integers(200, 400, (4, 256, 256), np.uint16)
    corners = [(x, y, x + 48, y + 48) for x in (20, 150) for y in (30, 160)]
    for x1, y1, x2, y2 in corners:
        pixels[:, y1:y2, x1:x2] += 1200
    place = rasterio.Affine(1, 0, 500_000 + east, 0, -1, 5_000_000)
    profile = dict(dtype="uint16", crs="EPSG:32631", transform=place)
    with rasterio.open(folder / "scene.tif", "w", "GTiff", 256, 256, 4, **profile) as raster:
        raster.write(pixels)
    shapes = [shapely.box(*place * box[:2], *place * box[2:]) for box in corners]
    kinds = [np.array(["roof"] * len(shapes), object)]
    layer = dict(geometry_type="Polygon", crs="EPSG:32631")
    raw.write(str(folder / "labels.gpkg"), shapely.to_wkb(shapes), kinds, ["kind"], **layer)


def test_from_scenes_and_polygons_to_a_scored_layer_with_no_config(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for number, part in enumerate(("train", "val", "test")):
        write_ground(tmp_path / "town" / part, 10_000 * number)
    own = "--data-root", "town", "--class-field", "kind"
    main(["train", *own, "--epochs", "1", "--cfg-options", *NARROW])
    assert "Data:     4 objects" in capsys.readouterr().out
    (best,) = (run := tmp_path / "work_dirs/town").glob("best_*.pth")
    checkpoint = saved(best)
    assert list(checkpoint["meta"]["dataset_meta"]["classes"]) == ["roof"]
    assert checkpoint["state_dict"]["backbone.network.stem.0.weight"].shape[1] == 4

    monkeypatch.chdir(run)
    main(["test", str(run), "--out", "results.json"])
    assert "roof" in (run / "results.json").read_text()
    for part in ("test", "train"):
        scene = str(tmp_path / "town" / part / "scene.tif")
        main(["detect", scene, "--checkpoint", ".", "--min-score", "0", "--out", f"{part}.gpkg"])
    assert read_info("test.gpkg")["features"]
    field = "--class-field", "kind"
    main(["evaluate", str(tmp_path / "town/test/labels.gpkg"), "test.gpkg", *field])
    with pytest.raises(SystemExit, match="to train the model"):
        main(["evaluate", str(tmp_path / "town/train/labels.gpkg"), "train.gpkg", *field])


def test_a_chosen_config_is_never_replaced_and_a_resumed_run_keeps_it(scenes, tmp_path):
    def chosen(**options):
        return config_for({"data_root": scenes}, tmp_path, **{"on_gpu": False} | options)

    first = chosen()
    assert chosen() == first
    first.write_text(edited := first.read_text() + "train_cfg['max_epochs'] = 3\n")
    assert chosen(resume=True) == first
    second = chosen(on_gpu=True, minutes=5)
    assert first.read_text() == edited and second.name == "chosen_2.py"
    config = read_config(second)
    assert (config.model.backbone.name, config.train_cfg.minutes) == ("convnext_tiny", 5)


def test_a_folders_name_stays_text_in_the_config(scenes, tmp_path):
    (root := tmp_path / 'it\'s "{{fileDirname}}" 机场').symlink_to(scenes)
    config = read_config(config_for({"data_root": root}, tmp_path / "run", on_gpu=False))
    assert config.train_dataloader.dataset.data_root == str(root)


def test_neither_config_nor_data_is_one_message():
    with pytest.raises(SystemExit, match="give a config, or --data-root"):
        main(["train"])


@pytest.mark.parametrize("oriented", [None, False])
def test_oriented_labels_get_an_oriented_detector_unless_told_otherwise(tmp_path, oriented):
    for number in range(10):
        picture(tmp_path / f"ships/AllImages/{number}.jpg", (400, 300), seed=number)
        ship = hrsc_xml((200, 150, 240, 24, 0.8), size=(400, 300))
        write(tmp_path / f"ships/Annotations/{number}.xml", ship)
    data = {"data_root": tmp_path / "ships"} | ({} if oriented is None else {"oriented": oriented})
    config = read_config(config_for(data, tmp_path / "run", on_gpu=False))
    expected = oriented is None
    assert is_oriented(config.model) == config.test_dataloader.dataset.oriented == expected
    # The ship is thin, although the upright box around it is nearly square.
    assert len(config.model.rpn_head.anchor_generator.ratios) == (5 if expected else 3)
