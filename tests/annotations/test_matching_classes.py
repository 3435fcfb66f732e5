import pytest

from mmrsdet.annotations.coco import read_results, read_truth
from mmrsdet.annotations.matching_classes import labels_in
from mmrsdet.errors import InputError
from tests.scoring.cases import make_results, make_truth

BOX = (1, 2, 3, 4)


def truth_of(names, used):
    """Categories are numbered from 0, and those in `used` have a box."""
    content = make_truth([(1, id_, BOX) for id_ in used])
    return read_truth(content | {"categories": [{"id": i, "name": n} for i, n in enumerate(names)]})


def labels_of(truth, *entries, key="category_name"):
    results = [make_results([(1, id_, BOX, 1)])[0] | {key: name} for id_, name in entries]
    return read_results(results, truth).label.tolist()


@pytest.mark.parametrize("used", [[1, 2], [2], []])
def test_roboflows_dummy_category_never_stands_for_its_namesake(used):
    truth = truth_of(["ship", "ship", "Oil tank"], used)
    assert labels_in(truth, ["oil_tank", "ship"], "t.json").tolist() == [2, 1]
    assert labels_of(truth, (0, "ship")) == [1]


@pytest.mark.parametrize("key", ["category_name", "class"])
def test_a_name_overrules_the_id(key):
    truth = truth_of(["vehicles", "car", "truck"], [1, 2])
    assert labels_of(truth, (0, "car"), (1, "Truck"), (77, "car"), key=key) == [1, 2, 1]


def test_the_id_decides_where_either_side_has_no_name():
    assert labels_of(truth_of(["a", "b"], [0]), (1, None), (0, 7), (1, ["a"])) == [1, 0, 1]
    assert labels_of(truth_of([None, None], [0]), (1, "ship")) == [1]


def test_namesakes_with_boxes_are_told_apart_by_spelling_or_id_or_not_at_all():
    assert labels_in(truth_of(["Ship", "ship"], [0, 1]), ["Ship"], "t.json").tolist() == [0]
    twice = truth_of(["ship", "ship"], [0, 1])
    assert labels_of(twice, (0, "ship"), (1, "ship")) == [0, 1]
    with pytest.raises(InputError, match=r"categories \[0, 1\] are all named 'ship'"):
        labels_in(twice, ["ship"], "t.json")


def test_a_missing_class_is_named():
    with pytest.raises(InputError, match=r"t\.json lacks the class 'boat'; it has 'ship'"):
        labels_in(truth_of(["ship"], [0]), ["ship", "boat"], "t.json")
