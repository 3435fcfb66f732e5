"""`mmrsdet export`: a trained model, for others."""

import argparse
import os
from pathlib import Path
from typing import Any

from mmrsdet.cli.process import import_plugin
from mmrsdet.cli.run_options import add_config_options, parse_settings
from mmrsdet.errors import InputError
from mmrsdet.files import refuse_overwriting

_FOR_THE_CARD = ("terms", "license", "no_scores", "data_root", "device")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "model",
        metavar="MODEL",
        help="a checkpoint, a run's or exported folder, or hf://OWNER/NAME",
    )
    add(
        "--out",
        required=True,
        metavar="PATH",
        help="FILE.onnx, which runs without torch; or a folder, for the Hugging Face hub",
    )
    add("--config", help="default: the model's own")
    add_config_options(parser)
    add(
        "--keep-places",
        action="store_true",
        help="record where on the globe it was trained, so that scoring it there is refused",
    )
    add("--overwrite", action="store_true", help="replace outputs that exist")

    add = parser.add_argument_group("a folder's model card").add_argument
    add("--terms", metavar="TEXT", help="where the training data came from, and on what terms")
    add("--license", metavar="ID", help="as the hub names it (default: the dataset's, if known)")
    add("--no-scores", action="store_true", help="do not test the model")
    add("--device", help="for the test (default: cuda where there is one, else cpu)")


def run(arguments: argparse.Namespace) -> None:
    from mmrsdet.runtime.onnx_model import is_onnx

    if is_onnx(arguments.model):
        raise InputError(f"{arguments.model} is exported already; give the model that it came from")
    outputs = _onnx_outputs(arguments) if is_onnx(arguments.out) else _folder_outputs(arguments)
    if not arguments.overwrite and (taken := next(filter(os.path.lexists, outputs), None)):
        raise InputError(f"{taken} exists; pass --overwrite to replace it")

    import_plugin()
    from mmrsdet.engine.config import config_files, read_config, set_data_root
    from mmrsdet.engine.loading import trained_detector
    from mmrsdet.engine.model_files import config_of, find_checkpoint
    from mmrsdet.exporting.description import without_places
    from mmrsdet.settings.box_kind import fit_box_kind

    checkpoint = find_checkpoint(arguments.model)
    if checkpoint != arguments.model:
        print(f"Checkpoint: {checkpoint}", flush=True)
    source = arguments.config or config_of(checkpoint, with_training=not is_onnx(arguments.out))
    config = read_config(source, parse_settings(arguments.cfg_options))
    if arguments.data_root:
        set_data_root(config, arguments.data_root)
    fit_box_kind(config)
    refuse_overwriting(outputs, [checkpoint, *config_files(config)])
    detector = trained_detector(config, checkpoint)
    # An export is for other people, and where a model was trained may be secret.
    if not arguments.keep_places:
        detector.training_images = without_places(detector.training_images)
    if is_onnx(arguments.out):
        _write_onnx(arguments, detector)
    else:
        _write_folder(arguments, detector, config, checkpoint)


def _onnx_outputs(arguments: argparse.Namespace) -> list[Path]:
    if idle := [name for name in _FOR_THE_CARD if getattr(arguments, name)]:
        raise InputError(f"--{idle[0].replace('_', '-')} is for a folder's card; leave it out")
    if os.path.isdir(arguments.out):
        raise InputError(f"{arguments.out} is a folder; choose another name")
    return [Path(arguments.out)]


def _folder_outputs(arguments: argparse.Namespace) -> list[Path]:
    from mmrsdet.runtime.folder import CARD, DESCRIPTION, WEIGHTS

    out = Path(arguments.out)
    if out.is_file() or out.suffix.lower() in (".pth", ".pt", ".safetensors", ".engine"):
        raise InputError(f"--out must be a .onnx file or a folder, not {out}")
    if "://" in arguments.out:
        raise InputError("export uploads nothing; give --out a folder, and then use `hf upload`")
    if any(out.glob("*.pth")):
        raise InputError(f"{out} holds checkpoints, which would hide the export; give a new folder")
    return [out / name for name in (WEIGHTS, DESCRIPTION, CARD)]


def _write_onnx(arguments: argparse.Namespace, detector: Any) -> None:
    from mmrsdet.runtime.onnx_model import require

    require("onnx", "onnxruntime")
    from mmrsdet.exporting.onnx_file import write_onnx

    same, compared = write_onnx(detector, arguments.out, arguments.model)
    print(f"ONNX Runtime and torch agree on {same} of {compared} boxes, in three sizes of picture")
    print(f"Wrote {arguments.out} ({os.path.getsize(arguments.out) / 1e6:,.1f} MB)")


def _write_folder(arguments: argparse.Namespace, detector: Any, config: Any, weights: str) -> None:
    from mmrsdet.exporting.card import known_terms, model_card
    from mmrsdet.exporting.hub_folder import measure, packed, write_folder

    files = packed(detector, arguments.model)
    measured = None if arguments.no_scores else measure(config, weights, arguments.device)
    card = model_card(detector, measured, arguments.terms, arguments.license)
    write_folder(arguments.out, files, card)
    print(f"Wrote {arguments.out} ({sum(map(len, files.values())) / 1e6:,.1f} MB)")
    if None in known_terms(config) and not arguments.terms:
        print("Its card does not state the data's terms; add them to README.md before sharing")
