"""As test_fuzzing.py, for what `evaluate`, `detect` and an exported model's users give."""

import json

import numpy as np
import pytest
import safetensors.numpy

from mmrsdet.runtime.folder import meta_of
from mmrsdet.scenes.within import Areas
from mmrsdet.scoring import evaluate
from mmrsdet.scoring.layers import read_scored_layers
from tests.test_fuzzing import COPIES, assert_no_crash, bytes_damaged, damaged

RING = [[15.0001, -0.0001], [15.0004, -0.0001], [15.0004, -0.0003], [15.0001, -0.0003]]
FIELDS = {"class": "ship", "score": 0.5, "source": "a.tif", "name": "dock", "fitted_on": None}
FIELDS |= {"x_min": 1, "y_min": 2, "x_max": 30, "y_max": 40}
POLYGON = {"type": "Polygon", "coordinates": [[*RING, RING[0]]]}
FEATURE = {"type": "Feature", "properties": FIELDS, "geometry": POLYGON}
LAYER = json.dumps({"type": "FeatureCollection", "features": [FEATURE]}).encode()
SEEN = {"format_version": 1, "training_pictures": [], "training_images": []}
DESCRIPTION = {"format_version": 1, "dataset_meta": {"classes": ["ship"]}, "settings": {"a": 1}}


def score_layers(labels, found, *within):
    scored = read_scored_layers(labels, {"found": found}, within=within)
    evaluate(scored.truth, scored.models["found"])


READERS = {
    "labels.geojson": lambda path: score_layers(path, path.with_name("found.geojson")),
    "found.geojson": lambda path: score_layers(path.with_name("labels.geojson"), path),
    "area.geojson": lambda path: (
        Areas(path),
        score_layers(path.with_name("labels.geojson"), path.with_name("found.geojson"), path),
    ),
    "config.json": lambda path: meta_of(path.with_name("model.safetensors")),
    "model.safetensors": meta_of,
}


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_refused(name, tmp_path):
    for stem in ("labels", "found", "area"):
        (tmp_path / f"{stem}.geojson").write_bytes(LAYER)
    (tmp_path / "config.json").write_text(json.dumps(DESCRIPTION))
    header = {"mmrsdet": json.dumps(SEEN)}
    safetensors.numpy.save_file({"a": np.ones(1)}, tmp_path / "model.safetensors", header)
    # GDAL takes some milliseconds to open each layer.
    damage = damaged if name.endswith("json") else bytes_damaged
    assert_no_crash(tmp_path / name, READERS[name], damage, COPIES // 6)
