"""The model card: what a model finds, how well, from what data and on what terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import yaml

import mmrsdet
from mmrsdet.exporting.terms import KNOWN, Terms
from mmrsdet.imagery.rendering import kinds_in
from mmrsdet.scenes.detector import DEFAULT_MIN_SCORE
from mmrsdet.settings.box_kind import is_oriented
from mmrsdet.settings.tree import datasets_of, type_name
from mmrsdet.tables import Table, as_markdown_text

_FIGURES = ("mAP", "AP50", "AP75")
_CARD = """\
---
{header}---

# {title}

It finds {kind} boxes around {count} of object in aerial and satellite images. It was exported by
mmrsdet {version}, and holds weights and plain values only, so loading it runs no code.

## Use

`MODEL` is this folder, or `hf://OWNER/NAME`.

```
mmrsdet detect scene.tif --checkpoint MODEL --out objects.gpkg
mmrsdet test MODEL --data-root DATA
mmrsdet train MODEL --data-root YOUR_DATA
mmrsdet export MODEL --out model.onnx
```

## Scores

{scores}

## Data and terms

{terms}

## The model

{facts}

Expect lower scores on other sensors, resolutions, seasons and places than those of its training.
"""


@dataclass(frozen=True)
class Measured:
    # From `GIoUMetric(classwise=True)`.
    metrics: Mapping[str, float]
    split: str
    images: int


def known_terms(config: Any) -> list[Terms | None]:
    """For each dataset that the config trains on."""
    kinds = dict.fromkeys(map(type_name, datasets_of(config.get("train_dataloader"))))
    return [KNOWN.get(kind) for kind in kinds] or [None]


def model_card(
    detector: Any, measured: Measured | None, terms: str | None, license: str | None
) -> str:
    """`terms` are the user's own words on the data."""
    classes, known = detector.dataset_meta["classes"], known_terms(detector.cfg)
    licenses = {each.license if each else "unknown" for each in known}
    backbone = detector.cfg.model.get("backbone", {})
    network = backbone.get("name") or f"{type_name(backbone)}{backbone.get('depth', '')}"
    header: dict[str, Any] = {
        "library_name": "mmrsdet",
        "pipeline_tag": "object-detection",
        "tags": ["remote-sensing", "mmdetection"],
        "license": license or (licenses.pop() if len(licenses) == 1 else "other"),
    }
    names = ", ".join(classes[:3]) + (f" and {len(classes) - 3:,} more" if len(classes) > 3 else "")
    title = f"A detector of {names}"
    if measured:
        header["model-index"] = [{"name": title, "results": [_result(measured, known)]}]
    return _CARD.format(
        header=yaml.safe_dump(header, sort_keys=False),
        title=as_markdown_text(title),
        kind="oriented" if is_oriented(detector.cfg.model) else "upright",
        count="one class" if len(classes) == 1 else f"{len(classes):,} classes",
        version=mmrsdet.__version__,
        scores=_scores(measured, detector.dataset_meta),
        terms=_terms(known, terms),
        facts="\n".join(f"- {as_markdown_text(fact)}" for fact in _facts(detector, network)),
    )


def _result(measured: Measured, known: Sequence[Terms | None]) -> dict[str, Any]:
    name = " and ".join(each.name if each else "own data" for each in known)
    return {
        "task": {"type": "object-detection"},
        "dataset": {"name": name, "type": name.lower().replace(" ", "-"), "split": measured.split},
        "metrics": [
            {"type": figure, "value": round(100 * float(measured.metrics[f"iou/{figure}"]), 1)}
            for figure in _FIGURES
        ],
    }


def _scores(measured: Measured | None, meta: Mapping[str, Any]) -> str:
    def figures(suffix: str) -> list[str]:
        values = (metrics.get(f"iou/{figure}{suffix}", -1) for figure in _FIGURES)
        return [f"{100 * value:.1f}" if value >= 0 else "-" for value in values]

    metrics = measured.metrics if measured else {}
    thresholds = meta.get("score_thresholds")
    rows = [
        [name, *figures(f"/{name}"), f"{least:.2f}"]
        for name, least in zip(
            meta["classes"], thresholds or repeat(DEFAULT_MIN_SCORE), strict=False
        )
    ]
    notes = [
        f"COCO's AP by IoU, in percent and with no limit on detections. It was measured in float32 "
        f"as the model was exported, on {measured.images:,} images ({measured.split})."
        if measured
        else "No score was measured.",
        "The threshold is the least score that detect reports by default"
        + (", and was chosen on the validation images." if thresholds else "."),
    ]
    rows += [["All", *figures(""), ""]] if measured and len(rows) > 1 else []
    return Table(["Class", *_FIGURES, "Threshold"], rows, notes).markdown()


def _terms(known: Sequence[Terms | None], stated: str | None) -> str:
    lines = [
        f"It was trained on {each.name} ({each.authors}). Its terms: {each.terms}."
        for each in known
        if each
    ]
    if stated:
        lines.append(as_markdown_text(stated))
    elif None in known:
        lines.append("Its author has not stated the source or the terms of its training data.")
    lines.append("The terms of the weights that its training began with apply too.")
    return "\n\n".join(lines)


def _facts(detector: Any, network: str) -> list[str]:
    meta, model = detector.dataset_meta, detector.cfg.model
    size = sum(weight.numel() for weight in detector.parameters()) / 1e6
    kinds = [
        f"bands {', '.join(map(str, kind.bands))} of {kind.band_count}, in {kind.dtype}"
        for kind in kinds_in(meta)
    ]
    heads = ", ".join(type_name(model[part]) for part in ("neck", "roi_head") if part in model)
    facts = [
        f"Network: {network}{heads and ', '}{heads}; {size:.1f} million parameters",
        f"Training images: {'; '.join(kinds) or '8-bit colour'}",
    ]
    if meta.get("image_size"):
        facts.append("Their usual size: {} by {} pixels".format(*meta["image_size"]))
    if meta.get("gsd"):
        facts.append("Ground resolution: {:.3g} by {:.3g} metres a pixel".format(*meta["gsd"]))
    if count := len(detector.training_images.pictures):
        facts.append(f"mmrsdet will not score it on its {count:,} training pictures")
    return facts
