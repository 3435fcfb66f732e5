import threading

import cv2
import numpy as np
import pytest

from mmrsdet.errors import InputError
from mmrsdet.scenes.reduced import Reduced
from mmrsdet.scenes.scan import scan
from mmrsdet.scenes.tiling import Tiling
from tests.scenes.painted import InMemory, assert_same_boxes, find_painted, paint

TILING = Tiling((128, 128), 32)


def scattered(rng, size, count):
    """Boxes from 3 pixels to several tiles across, two pixels apart or more."""
    boxes = np.empty((0, 4), int)
    for longest in np.geomspace(400, 10, count).astype(int):
        sides = np.minimum(rng.integers(3, longest, 2), size)
        start = rng.integers(0, size - sides + 1)
        box = np.concatenate([start, start + sides])
        if ((box[:2] >= boxes[:, 2:] + 2) | (box[2:] <= boxes[:, :2] - 2)).any(axis=1).all():
            boxes = np.vstack([boxes, box])
    return boxes


def test_grid_worked_by_hand():
    assert Tiling((100, 64), 20).grid(np.array([200, 50])) == [
        (0, 0, 100, 50),
        (80, 0, 180, 50),
        (100, 0, 200, 50),
    ]
    assert Tiling((100, 64), 20).grid(np.array([180, 64])) == [(0, 0, 100, 64), (80, 0, 180, 64)]


@pytest.mark.parametrize(("tile", "overlap"), [(32, 16), (128, 0), (128, 65), (10**5, 64)])
def test_unusable_tilings_are_refused(tile, overlap):
    with pytest.raises(InputError, match="must be from"):
        Tiling((tile, tile), overlap)


@pytest.mark.parametrize("seed", range(25))
def test_objects_of_any_size_are_found_once_and_exactly(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(100, 700, 2)
    boxes = scattered(rng, size, 120)
    image = paint(size, boxes, rng.integers(0, 3, len(boxes)).tolist())
    found = scan(InMemory(image), find_painted, TILING)
    assert_same_boxes(found.corners, boxes)
    np.testing.assert_allclose(found.score, 0.9)


@pytest.mark.parametrize("shift", range(0, 100, 9))
def test_ships_moored_side_by_side_on_a_seam_stay_apart(shift):
    """They lie diagonally, so their boxes overlap at an IoU of 0.7."""
    image, boxes = paint((400, 400), []), []
    for offset in (0, 7):
        hull = np.zeros((400, 400), np.uint8)
        cv2.line(hull, (60 + shift + offset, 90), (100 + shift + offset, 130), 1, thickness=2)
        image[hull > 0, 0] = 250
        x, y, width, height = cv2.boundingRect(hull)
        boxes.append((x, y, x + width, y + height))
    assert_same_boxes(scan(InMemory(image), find_painted, TILING).corners, boxes)


@pytest.mark.parametrize("side", [60, 110, 300, 900])
def test_an_object_that_is_recognised_only_when_whole_is_found(side):
    def whole_only(pixels):
        found = find_painted(pixels)
        inside = (found.boxes[:, :2] > 0) & (found.boxes[:, 2:] < pixels.shape[1::-1])
        return [column[inside.all(axis=1)] for column in found]

    box = (80, 176, 80 + side, 176 + side)
    found = scan(InMemory(paint((1200, 1200), [box])), whole_only, TILING)
    assert_same_boxes(found.corners, [box], tolerance=side / 100)


def test_the_next_tile_is_read_while_the_model_runs():
    second_read = threading.Event()

    class Watched(InMemory):
        def read(self, window):
            if window[0]:
                second_read.set()
            return super().read(window)

    def detect(pixels):
        assert second_read.wait(10)
        return find_painted(pixels)

    scan(Watched(paint((200, 100), [])), detect, TILING)


def test_progress_ends_at_the_number_of_tiles():
    steps, calls = [], []
    image = InMemory(paint((300, 300), [(70, 70, 150, 150)]))
    scan(image, lambda p: calls.append(1) or find_painted(p), TILING, lambda *s: steps.append(s))
    # Nine in the grid, a reduced copy and a second look.
    assert np.sum(steps, axis=0).tolist() == [11, 11] == [len(calls)] * 2


def test_a_reduced_copy_made_from_tiles_equals_one_made_at_once(tmp_path):
    image = InMemory(np.random.default_rng(0).integers(0, 256, (201, 303, 3), np.uint8))
    reduced = Reduced(image.size, tmp_path / "reduced")
    for window in Tiling((70, 65), 17).grid(image.size):
        reduced.add(window, image.read(window))
    padded = np.pad(image.pixels, ((0, 3), (0, 1), (0, 0)), "edge")
    expected = padded.reshape(51, 4, 76, 4, 3).mean(axis=(1, 3))
    np.testing.assert_allclose(reduced.read((0, 0, 76, 51)).pixels, expected, atol=0.5)
