import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mmrsdet.annotations.coco import catalogue, read_results
from mmrsdet.annotations.result_pieces import start_reading
from mmrsdet.errors import InputError

TRUTH = catalogue([0, 1, 2], [1, 2], ["ship", "tank"])
EXTRAS = {
    "plain": lambda n: {},
    "named": lambda n: {"class": ("tank", "ship")[n % 2], "source": f"{n % 3}.jpg"},
    "marked": lambda n: {"fitted_on": "2.jpg"} if n == 8 else {},
    "oriented": lambda n: {"obb": [5, 5, 4, 2, n / 10]},
    "some oriented": lambda n: {"obb": [5, 5, 4, 2, 1]} if n > 7 else {},
    "false cuts": lambda n: {"note": "},{" * 30, "parts": [{}, {}]},
}


def in_pieces(tmp_path, count, extra, entries=10):
    rows = [
        {"image_id": n % 3, "category_id": 1 + n % 2, "bbox": [n, 1, 2, 3], "score": n / 10}
        | extra(n)
        for n in range(entries)
    ]
    (path := tmp_path / "results.json").write_text(json.dumps(rows))
    with ThreadPoolExecutor(1) as pool:
        return read_results(start_reading(path, count, pool)(), TRUTH), read_results(rows, TRUTH)


@pytest.mark.parametrize("extra", EXTRAS)
@pytest.mark.parametrize(("count", "entries"), [(2, 10), (3, 10), (8, 3), (40, 10), (2, 1), (2, 0)])
def test_pieces_give_what_the_whole_gives(tmp_path, extra, count, entries):
    found, whole = in_pieces(tmp_path, count, EXTRAS[extra], entries)
    for column in ("image", "label", "score"):
        assert np.array_equal(getattr(found, column), getattr(whole, column))
    assert np.array_equal(found.shapes.numbers, whole.shapes.numbers)
    assert found.fitted_on == whole.fitted_on


def test_a_fault_is_named_by_its_place_in_the_file(tmp_path):
    with pytest.raises(InputError, match="entry 8 has"):
        in_pieces(tmp_path, 2, lambda n: {"bbox": [0, 0, -5, 1]} if n == 8 else {})
