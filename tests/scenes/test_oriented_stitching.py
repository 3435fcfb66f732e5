import numpy as np
import shapely

from mmrsdet.annotations.arrays import Detections
from mmrsdet.geometry import Oriented
from mmrsdet.scenes.stitching import stitch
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
