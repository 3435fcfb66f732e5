import pytest
from PIL import Image

from mmrsdet.annotations.nwpu import NWPU
from mmrsdet.datasets.own import FolderDataset
from mmrsdet.engine.leakage import pixel_digest, refuse_training_images, seen_in
from mmrsdet.errors import InputError
from mmrsdet.imagery.identity import Seen, label_digest
from tests.annotations.layouts import BOX, picture, voc, voc_xml, write
from tests.runs import saved


def test_a_checkpoint_knows_a_training_image_whatever_its_name_and_labels(
    scenes, trained, tmp_path
):
    seen = seen_in(saved(trained)["meta"])
    source = NWPU(scenes)
    voc(tmp_path, {"new": "car", "other": "car"})
    for split, expected in (("test", False), ("train", True)):
        with Image.open(source.read(split).image_paths[0]) as image:
            image.transpose(Image.Transpose.ROTATE_90).resize((128, 128)).save(
                tmp_path / "JPEGImages/new.jpg"
            )
        assert seen.among([tmp_path / "JPEGImages/new.jpg"]) == [expected]
    with pytest.raises(InputError, match=r"trained on 1 of these 2 images.*new\.jpg"):
        refuse_training_images(FolderDataset(tmp_path, "all"), seen)


def test_a_checkpoint_of_version_1_still_refuses_its_images(tmp_path):
    dataset = FolderDataset(voc(tmp_path, {"a": "car", "b": "car"}), "all")
    with pytest.raises(InputError, match="trained on 1 of these 2 images"):
        refuse_training_images(dataset, seen_in({"training_images": ["2b9ee316e62f4828"]}))


def test_an_old_model_is_not_scored_on_backgrounds_that_a_new_split_has_moved(tmp_path):
    voc(tmp_path, {f"car{n}": "car" for n in range(5)} | {f"sea{n}": "car" for n in range(10)})
    for n in range(10):
        write(tmp_path / f"Annotations/sea{n}.xml", voc_xml())
    old = FolderDataset(tmp_path, "train", keep_twins=True).truth.image_ids
    seen = Seen(label_digests=[label_digest(f"{n}.jpg", [BOX]) for n in old if "car" in n])
    old_test = FolderDataset(tmp_path, "test", keep_twins=True)
    refuse_training_images(FolderDataset(tmp_path, "test"), seen)
    # Some backgrounds become twins, which redraws the backgrounds alone.
    for width, name in enumerate(("sea0", "sea1", "sea2"), 96):
        picture(tmp_path / f"JPEGImages/{name}.jpg", (width, 64), seed="same")
    new_test = FolderDataset(tmp_path, "test")
    moved = set(old).intersection(new_test.truth.image_ids)
    assert moved and all("sea" in name for name in moved)
    with pytest.raises(InputError, match="keep_twins=True"):
        refuse_training_images(new_test, seen)
    refuse_training_images(old_test, seen)


def test_the_digest_follows_the_pixels(tmp_path):
    before = pixel_digest(FolderDataset(voc(tmp_path, {"a": "car"}), "all"))
    picture(tmp_path / "JPEGImages/a.jpg", seed="other")
    assert pixel_digest(FolderDataset(tmp_path, "all")) != before
