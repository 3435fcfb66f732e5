import numpy as np
import shapely

from mmrsdet.annotations.arrays import Detections
from mmrsdet.annotations.dota_text import read_labels
from mmrsdet.geometry import Oriented
from mmrsdet.geometry.oriented import as_rectangles
from mmrsdet.scenes.stitching import combine, stitch
from mmrsdet.scenes.tiling import Tiling


def test_ships_moored_side_by_side_at_45_degrees_stay_apart():
    along = np.arange(40, 420, 7.5)
    ships = Oriented([[x, x, 70, 10, -np.pi / 4] for x in along])
    size, tiling, views = np.array([460, 460]), Tiling((256, 256), 96), {}
    for window in tiling.grid(size):
        # Each tile draws a box around as much of a ship as it sees.
        parts = shapely.intersection(shapely.polygons(ships.outlines), shapely.box(*window))
        points = [shapely.get_coordinates(part)[None] for part in parts if part.area > 150]
        seen = Oriented([Oriented.around(each).numbers[0] for each in points])
        views[window] = Detections.of(seen, np.full(len(seen), 0.9), np.zeros(len(seen)))
    whole, cut = stitch(views, size, tiling.margin)
    found = whole.shapes[np.argsort(whole.xywh[:, 0])]
    assert (len(found), len(cut)) == (len(ships), 0)
    np.testing.assert_allclose(found.iou(ships), 1)


def test_a_real_marina_keeps_every_boat(real_data):
    """Each tile draws its part of the boats that it mostly sees, about half a pixel astray."""
    truth = read_labels(real_data / "label_formats/dota")
    in_marina = truth.image == truth.image_ids.index("P0706")
    boats = as_rectangles(truth.shapes[in_marina & (truth.label == truth.classes.index("ship"))])
    size, tiling, views = np.array([1111, 1182]), Tiling((384, 384), 128), {}
    random = np.random.default_rng(0)
    for window in tiling.grid(size):
        seen = boats[boats.area_within(window) > boats.area / 2].trimmed(window).numbers
        seen = Oriented(seen + random.normal(size=seen.shape) * [0.5, 0.5, 0.5, 0.5, 0.02])
        views[window] = Detections.of(seen, np.full(len(seen), 0.9), np.zeros(len(seen)))
    found = combine(stitch(views, size, tiling.margin), Detections.join([])).shapes
    boats = boats[boats.area_within([0, 0, *size]) > boats.area / 2]
    assert len(found) == len(boats) > 500
    assert min(found.iou(boats[n]).max() for n in range(len(boats))) > 0.6
