import pickle

import numpy as np
import pytest
from mmcv.transforms import LoadImageFromFile
from mmdet.datasets.transforms import PhotoMetricDistortion
from mmengine.registry import init_default_scope

import mmrsdet.plugin  # noqa: F401
from mmrsdet.datasets.dior import DIORDataset
from mmrsdet.datasets.nwpu import NWPUDataset
from mmrsdet.datasets.own import VOCFolderDataset
from mmrsdet.datasets.rsod import RSODDataset
from mmrsdet.errors import InputError
from tests.annotations.layouts import dior, nwpu, rsod, voc, voc_object, voc_xml, write
from tests.scenes.painted import write_raster


@pytest.mark.parametrize(
    ("kind", "count"), [(NWPUDataset, 10), (DIORDataset, 20), (RSODDataset, 4)]
)
def test_a_lazy_dataset_needs_no_files(tmp_path, kind, count):
    dataset = kind(tmp_path / "nowhere", "test", lazy_init=True)
    assert len(dataset.metainfo["classes"]) == count
    with pytest.raises(InputError, match="nowhere is not a folder"):
        dataset.full_init()


@pytest.mark.parametrize(
    ("kind", "layout"), [(NWPUDataset, nwpu), (DIORDataset, dior), (RSODDataset, rsod)]
)
def test_samples_match_the_truth(tmp_path, kind, layout):
    init_default_scope("mmdet")
    pipeline = [
        dict(type=name) for name in ("LoadImageFromFile", "LoadAnnotations", "PackDetInputs")
    ]
    dataset = pickle.loads(pickle.dumps(kind(layout(tmp_path), "test", pipeline=pipeline)))
    samples = [dataset[index]["data_samples"] for index in range(len(dataset))]
    assert [sample.img_id for sample in samples] == dataset.truth.image_ids
    assert [sample.gt_instances.labels.item() for sample in samples] == dataset.truth.label.tolist()
    assert samples[-1].gt_instances.bboxes.tensor.tolist() == [[10, 20, 40, 50]]
    assert dataset.metainfo["fingerprint"] == dataset.truth.fingerprint
    assert dataset.metainfo["image_size"] == (96, 64)


def test_difficult_objects_are_ignored_and_empty_images_filtered_on_request(tmp_path):
    voc(tmp_path, {"a": "car", "b": "car"})
    write(tmp_path / "Annotations/a.xml", voc_xml())
    difficult = voc_object("car", extra="<difficult>1</difficult>")
    write(tmp_path / "Annotations/b.xml", voc_xml(difficult, voc_object("car")))
    assert len(VOCFolderDataset(tmp_path, "all")) == 2
    dataset = VOCFolderDataset(tmp_path, "all", filter_cfg=dict(filter_empty_gt=True))
    assert [box["ignore_flag"] for box in dataset.get_data_info(0)["instances"]] == [1, 0]
    assert (dataset.truth.image_ids, dataset.truth.ignore.tolist()) == (["b"], [True, False])


def test_a_part_of_a_split_has_its_own_name_and_fingerprint(tmp_path):
    whole = DIORDataset(dior(tmp_path), "test")
    parts = [whole.get_subset([1]), DIORDataset(tmp_path, "test", indices=[1])]
    (tmp_path / "JPEGImages-test/11726.jpg").unlink()
    for part in (*parts, DIORDataset(tmp_path, "test")):
        assert (len(part), part.truth.image_ids, part.truth.image.tolist()) == (1, [23463], [0])
        assert part.metainfo["split"] == "official/test (1 of 2 images)"
        assert part.metainfo["fingerprint"] != whole.metainfo["fingerprint"]
    (tmp_path / "JPEGImages-test/23463.jpg").unlink()
    with pytest.raises(InputError, match="none of the 2 images"):
        DIORDataset(tmp_path, "test")


def test_a_step_for_three_colours_is_refused_on_more_bands(tmp_path):
    voc(tmp_path, {"a": "car"}, images=None)
    write_raster(tmp_path / "Annotations/a.tif", np.ones((64, 96, 5), np.uint16))
    steps = [LoadImageFromFile(), PhotoMetricDistortion()]
    with pytest.raises(InputError, match="PhotoMetricDistortion takes only red, green and blue"):
        VOCFolderDataset(tmp_path, "all", bands="all", pipeline=steps)
