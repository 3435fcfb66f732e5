import random
from itertools import product

import pytest

from mmrsdet.annotations.splits import PROTOCOLS, protocol_shares
from mmrsdet.annotations.stratify import stratify


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("seed", range(10))
def test_parts_cover_the_set_hold_every_class_and_keep_groups(protocol, seed):
    rng = random.Random(seed)
    labels = {
        f"image_{n}": rng.choices(range(5), (30, 20, 10, 4, 3), k=rng.randint(0, 4))
        for n in range(rng.randint(150, 250))
    }
    for n in (30, 31, 32):
        labels[f"image_{n}"] = [5]
    together = [[f"image_{n}", f"image_{n + 1}"] for n in range(0, 30, 2)]
    shares = protocol_shares(protocol)
    parts = stratify(labels, together, shares)
    assert sorted(name for names in parts.values() for name in names) == sorted(labels)
    for names, share in zip(parts.values(), shares, strict=True):
        assert abs(len(names) - len(labels) * share / 100) <= 1
        assert all((a in names) == (b in names) for a, b in together)
        assert {c for name in names for c in labels[name]} == set().union(*labels.values())
    assert stratify(dict(reversed(labels.items())), together[::-1], shares) == parts


@pytest.mark.parametrize("seed", range(100))
def test_every_part_has_every_class_whenever_some_split_does(seed):
    rng = random.Random(seed)
    holders = [rng.sample(range(6), rng.randint(3, 4)) for _ in range(4)]
    labels = {str(n): [c for c, images in enumerate(holders) if n in images] for n in range(6)}
    possible = any(
        all(len({places[n] for n in images}) == 3 for images in holders)
        for places in product(range(3), repeat=6)
    )
    parts = stratify(labels, [], (60, 20, 20)).values()
    assert all(len({c for name in names for c in labels[name]}) == 4 for names in parts) == possible


def test_the_result_never_changes():
    labels = {f"{n:02}": [n % 2] * (1 + n % 3) for n in range(15)}
    assert stratify(labels, [["03", "08"]], (60, 20, 20)) == {
        "train": ["00", "02", "03", "05", "07", "08", "10", "11", "14"],
        "val": ["04", "06", "13"],
        "test": ["01", "09", "12"],
    }


def test_a_class_in_two_images_goes_to_train_and_test():
    parts = stratify({"a": [0], "b": [0]}, [], (20, 20, 60))
    assert [len(names) for names in parts.values()] == [1, 0, 1]
