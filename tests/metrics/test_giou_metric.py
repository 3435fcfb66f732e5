import json
from datetime import timedelta

import numpy as np
import pytest
import torch
from mmengine.runner import Runner
from PIL import Image

from mmrsdet.annotations.coco import read_results, read_truth
from mmrsdet.errors import InputError
from mmrsdet.metrics import GIoUMetric
from mmrsdet.scoring import evaluate
from mmrsdet.scoring.thresholds import best_thresholds
from tests.metrics.replay import PACK, Replay, blank_image, coco_dataset, replay_runner
from tests.scoring.cases import make_results, make_truth, random_case

RESIZE = dict(type="Resize", scale=(20, 20))
LOAD = dict(type="LoadAnnotations")
CATEGORIES = [7, 2, 4]
# Not the file's order, which is the one that CocoDataset numbers them in.
CLASSES = ("class 2", "class 4", "class 7")


@pytest.fixture(autouse=True)
def no_environment_report(monkeypatch):
    monkeypatch.setattr(Runner, "_log_env", lambda *_: None)


@pytest.fixture
def case(tmp_path):
    truth, results = random_case(4)
    assert len(truth["images"]) == 5
    for image in truth["images"]:
        image.update(width=1000, height=1000)
    for annotation in truth["annotations"]:
        annotation.update(ignore=0, area=annotation["bbox"][2] * annotation["bbox"][3])
    (tmp_path / "truth.json").write_text(json.dumps({"info": {}, **truth}))
    return tmp_path / "truth.json", results


def run(case, evaluator, dataset=None):
    file, results = case
    dataset = dataset or coco_dataset(file, CLASSES)
    model = Replay(results, CATEGORIES)
    metrics = replay_runner(model, dataset, evaluator, file.parent).test()
    return {key: value for key, value in metrics.items() if "time" not in key}


def same(metrics):
    return pytest.approx(metrics, abs=1e-12, nan_ok=True)


@pytest.mark.parametrize("transforms", [[], [RESIZE, LOAD], [LOAD, RESIZE]])
@pytest.mark.parametrize("with_file", [False, True])
def test_the_pipeline_has_no_bearing_on_the_truth(case, transforms, with_file):
    evaluator = dict(type="GIoUMetric", ann_file=case[0] if with_file else None)
    metrics = run(case, evaluator, coco_dataset(case[0], CLASSES, transforms))
    assert metrics["giou/mAP"] > 0
    assert metrics == same(evaluate(*case).metrics)


def test_detections_follow_shifted_labels_in_the_scores_and_the_file(case, tmp_path):
    file, results = case
    on_objects = [
        {**each, "bbox": np.add(each["bbox"], [2, -3, 0, 0]).tolist()} for each in results
    ]
    evaluator = dict(type="GIoUMetric", outfile=tmp_path / "out.json")
    expected = evaluate(*case).metrics
    assert run((file, on_objects), evaluator) != same(expected)
    assert run((file, on_objects), dict(evaluator, label_shift=(-2, 3))) == same(expected)
    assert evaluate(file, tmp_path / "out.json").metrics == same(expected)


def test_takes_the_place_of_cocometric(case, tmp_path):
    options = dict(ann_file=str(case[0]), metric="bbox", format_only=False, backend_args=None)
    theirs = run(case, dict(type="CocoMetric", **options))
    prefix = str(tmp_path / "out")
    ours = run(case, dict(type="GIoUMetric", classwise=True, outfile_prefix=prefix, **options))
    assert round(ours["iou/mAP"], 3) == theirs["coco/bbox_mAP"]
    assert round(ours["iou/AP50"], 3) == theirs["coco/bbox_mAP_50"]
    written = evaluate(case[0], f"{prefix}.bbox.json")
    assert ours["giou/AP50/class 2"] == written.by_class["giou/AP50"][1]


def test_written_results_carry_the_datasets_ids(case, tmp_path):
    metrics = run(case, dict(type="GIoUMetric", outfile=tmp_path / "r.json"))
    assert metrics == same(evaluate(case[0], tmp_path / "r.json").metrics)


@pytest.mark.parametrize("with_file", [False, True])
def test_a_subset_of_images_and_classes(case, with_file):
    file, results = case
    truth = json.loads(file.read_text())
    seen = [image["id"] for image in truth["images"][:2]]
    results = [r for r in results if r["category_id"] == 7 and r["image_id"] in seen]
    kept = [a for a in truth["annotations"] if a["category_id"] == 7 and a["image_id"] in seen]
    evaluator = dict(type="GIoUMetric", ann_file=file if with_file else None)
    metrics = run((file, results), evaluator, coco_dataset(file, ["class 7"], indices=2))
    assert metrics == same(evaluate(truth | {"annotations": kept}, results).metrics)


def test_a_wrapped_dataset_keeps_its_category_ids(case):
    dataset = dict(type="RepeatDataset", dataset=coco_dataset(case[0], CLASSES), times=2)
    metrics = run(case, dict(type="GIoUMetric", ann_file=case[0]), dataset)
    assert metrics == same(evaluate(*case).metrics)


def test_concatenated_datasets_may_reuse_ids(tmp_path):
    datasets = []
    for name, x in (("a", 0), ("b", 50)):
        truth = make_truth([(1, 7, (x, 0, 10, 10))], categories=[7])
        truth["images"][0].update(file_name=f"{name}.png", width=99, height=99)
        (tmp_path / f"{name}.json").write_text(json.dumps(truth))
        datasets.append(coco_dataset(tmp_path / f"{name}.json", ["class 7"]))
    case = tmp_path / "a.json", make_results([(1, 7, (0, 0, 10, 10), 1)])
    metrics = run(case, dict(type="GIoUMetric"), dict(type="ConcatDataset", datasets=datasets))
    assert metrics["iou/AR"] == 0.5


@pytest.mark.parametrize("wrapper", ["ConcatDataset", "mmengine.ConcatDataset"])
def test_our_datasets_concatenate_with_their_classes_matched_by_name(wrapper, tmp_path):
    datasets = []
    for name, classes in (("north", ["ship", "dam"]), ("south", ["dam", "Ship"])):
        truth = make_truth([(1, classes.index("dam"), (len(datasets) * 50, 0, 10, 10))])
        truth["categories"] = [{"id": id_, "name": text} for id_, text in enumerate(classes)]
        truth["annotations"] += make_truth([(1, 1 - classes.index("dam"), (0, 50, 9, 9))])[
            "annotations"
        ]
        (tmp_path / name).mkdir()
        (tmp_path / name / "labels.json").write_text(json.dumps(truth))
        Image.new("RGB", (99, 99), name == "north").save(tmp_path / name / "1.png")
        own = dict(data_root=tmp_path / name, split="all", pipeline=[blank_image, PACK])
        datasets.append(dict(type="COCOFolderDataset", **own))
    ignored = ["classes", "split", "fingerprint"] if "mmengine" in wrapper else None
    dataset = dict(type=wrapper, datasets=datasets, ignore_keys=ignored)
    model = Replay(make_results([(1, 1, (0, 0, 10, 10), 1), (1, 0, (0, 50, 9, 9), 1)]), [0, 1])
    metrics = replay_runner(
        model, dataset, dict(type="GIoUMetric", classwise=True), tmp_path
    ).test()
    assert (metrics["iou/AP50/ship"], metrics["iou/AR"]) == (1, 0.75)


def test_a_models_classes_may_be_in_another_order(case):
    names = [f"class {id_}" for id_ in (4, 7, 2)]
    evaluator = dict(type="GIoUMetric", model_classes=names)
    runner = replay_runner(
        Replay(case[1], [4, 7, 2]), coco_dataset(case[0], CLASSES), evaluator, case[0].parent
    )
    assert runner.test()["giou/mAP"] == evaluate(*case).metrics["giou/mAP"]


@pytest.mark.parametrize("with_file", [False, True])
def test_the_results_never_replace_the_labels(case, with_file, tmp_path):
    (tmp_path / "link.json").symlink_to(case[0])
    options = dict(outfile=tmp_path / "link.json", ann_file=case[0] if with_file else None)
    with pytest.raises(InputError, match="one of the inputs"):
        run(case, dict(type="GIoUMetric", **options))


def test_our_datasets_give_their_truth(real_data, tmp_path):
    root = real_data / "nwpu_vhr10"
    dataset = dict(type="NWPUDataset", data_root=root, split="val", pipeline=[blank_image, PACK])
    runner = replay_runner(Replay([], []), dataset, dict(type="GIoUMetric"), tmp_path)
    truth = runner.test_dataloader.dataset.truth
    boxes = zip(truth.image, truth.label, truth.xywh.tolist(), strict=True)
    perfect = make_results((truth.image_ids[i], label, box, 1) for i, label, box in boxes)
    runner.model.rows = Replay(perfect, list(range(10))).rows
    assert runner.test()["giou/mAP"] == 1


def run_rank(rank, case):
    rendezvous = f"file://{case[0].parent}/rendezvous"
    torch.distributed.init_process_group("gloo", rendezvous, timedelta(minutes=3), 2, rank)
    file, results = case
    evaluator = dict(type="GIoUMetric", collect_dir=str(file.parent / "parts"))
    runner = replay_runner(
        Replay(results, CATEGORIES), coco_dataset(file, CLASSES), evaluator, file.parent
    )
    assert len(runner.test_dataloader.sampler) == 3
    assert runner.test()["giou/mAP"] == evaluate(*case).metrics["giou/mAP"]


def test_two_ranks_on_five_images_equal_one_process(case):
    # This process is rank 1, which saves importing torch once more.
    first = torch.multiprocessing.spawn(run_rank, (case,), join=False)
    try:
        run_rank(1, case)
    finally:
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()
    assert first.join()


def score_sample(label=0, options=None, **extra):
    def boxes(*corners):
        labels = torch.zeros(len(corners), dtype=torch.long)
        return dict(bboxes=torch.tensor(corners).bfloat16(), labels=labels)

    predicted = boxes([50, 50, 60, 60], [0, 0, 10, 10]) | {"scores": torch.tensor([0.9, 0.8])}
    predicted["labels"] += label
    sample = dict(img_id=0, pred_instances=predicted, gt_instances=boxes([0, 0, 10, 10]))
    metric = GIoUMetric(**options or {})
    metric.dataset_meta = {"classes": ["ship"]}
    metric.process(None, [sample | {"ignored_instances": boxes([50, 50, 60, 60])} | extra])
    return metric.evaluate(1)


def test_outside_a_loop_the_samples_hold_the_truth():
    assert score_sample()["giou/mAP"] == 1
    assert score_sample(instances=[dict(bbox=[0, 0, 10, 10], bbox_label=0)])["giou/mAP"] == 0.5


def test_the_metric_keeps_a_threshold_for_each_of_the_models_classes(case):
    metric = GIoUMetric(model_classes=["class 4", "class 7"])
    results = [result for result in case[1] if result["category_id"] != 2]
    dataset = coco_dataset(case[0], CLASSES)
    replay_runner(Replay(results, [4, 7]), dataset, [metric], case[0].parent).test()
    truth = read_truth(case[0])
    expected = best_thresholds(truth, read_results(results, truth))
    assert metric.score_thresholds == pytest.approx([expected[2], expected[0]])


def test_refusals():
    with pytest.raises(InputError, match="num_classes"):
        score_sample(label=1)
    with pytest.raises(InputError, match="no truth"):
        score_sample(gt_instances={})
    with pytest.raises(InputError, match="boxes only"):
        GIoUMetric(metric=["bbox", "segm"])
    with pytest.raises(InputError, match="used to fit"):
        score_sample(fitted_on="0.png")
    assert score_sample(options={"allow_fit_images": True}, fitted_on="0.png")["iou/mAP"] == 1


@pytest.mark.parametrize("seed", range(10))
def test_voc_figures_equal_mmdets(seed):
    from mmdet.evaluation.functional import average_precision
    from mmdet.evaluation.functional.mean_ap import tpfp_default

    truth, results = random_case(seed, ties=False, crowds=False)

    def corners(entries, image):
        rows = [
            [*e["bbox"], e.get("score", 0)]
            for e in entries
            if (e["image_id"], e["category_id"]) == (image["id"], 7)
        ]
        rows = np.reshape(rows, (-1, 5))
        rows[:, 2:4] += rows[:, :2]
        return rows

    found = [corners(results, image) for image in truth["images"]]
    labelled = [corners(truth["annotations"], image)[:, :4] for image in truth["images"]]
    hits = [
        tpfp_default(*pair, np.zeros((0, 4)))[0][0] for pair in zip(found, labelled, strict=True)
    ]
    hits = np.cumsum(np.hstack(hits)[np.argsort(-np.vstack(found)[:, 4])], dtype=float)
    curve = hits / sum(map(len, labelled)), hits / np.arange(1, len(hits) + 1)
    by_class = evaluate(truth, results).by_class
    for key, mode in (("iou/AP50_all_point", "area"), ("iou/AP50_voc07", "11points")):
        assert by_class[key][0] == pytest.approx(average_precision(*curve, mode), abs=1e-6)
