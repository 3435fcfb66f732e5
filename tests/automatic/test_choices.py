import numpy as np
import pytest

from mmrsdet.annotations.coco import read_truth
from mmrsdet.automatic.choices import CPU, GPU, choose
from mmrsdet.errors import InputError


def labels(sizes, image=(1000, 800)):
    """One image, with boxes of these widths and heights strewn over it."""
    places = np.random.default_rng(0).uniform(0, 0.5, (len(sizes), 2)) * image
    boxes = np.hstack([places, np.reshape(sizes, (-1, 2))]).tolist()
    return read_truth(
        {
            "images": [{"id": 0, "width": image[0], "height": image[1]}],
            "categories": [{"id": 1, "name": "ship"}],
            "annotations": [{"image_id": 0, "category_id": 1, "bbox": box} for box in boxes],
        }
    )


@pytest.mark.parametrize(
    ("side", "scale"), [(96, 0.5), (48, 1), (35, 1), (16, 2), (4, 3), (400, 0.12)]
)
def test_the_typical_object_is_brought_within_a_range_of_sizes(side, scale):
    choices = choose(labels([(side, side)] * 20), CPU)
    assert (choices.scale, choices.crop) == (scale, 352)


def test_a_large_scene_is_read_in_windows_and_its_objects_keep_their_size():
    choices = choose(labels([(48, 48)] * 800, image=(9396, 7320)), CPU)
    assert (choices.scale, choices.window) == (1, 1024)
    assert choose(labels([(48, 48)] * 20), CPU).window is None


@pytest.mark.parametrize("hardware", [CPU, GPU])
def test_large_objects_get_a_larger_crop_but_never_push_small_ones_out_of_reach(hardware):
    mixed = choose(labels([(48, 48)] * 80 + [(500, 500)] * 20), hardware)
    assert mixed.scale == 1 and mixed.crop >= 576
    far_apart = choose(labels([(10, 10)] * 80 + [(2000, 2000)] * 20), hardware)
    assert far_apart.scale == 1.2 and far_apart.anchor_scale == 3


def test_thin_objects_get_more_shapes_and_crowds_more_proposals():
    few, many = (choose(labels([(96, 16)] * count), CPU) for count in (10, 600))
    assert len(few.anchor_ratios) == 5 and (few.proposals, few.rois) == (500, 128)
    assert (many.proposals, many.rois) == (2400, 256)


def test_labels_with_no_object_are_one_message():
    with pytest.raises(InputError, match="no object to learn"):
        choose(labels([]), CPU)
