"""The folder that `--errors` writes."""

from collections.abc import Collection, Mapping
from pathlib import Path

from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, refuse_overwriting, write_atomically
from mmrsdet.scoring.analysis import figures, pictures, tables
from mmrsdet.scoring.analysis.summary import Analysis
from mmrsdet.scoring.figures import files_of_figures
from mmrsdet.scoring.pictures import ImageFile, as_file_name

_TABLES = ("classes", "confusion", "images", "unlabelled", "other_class", "unfound")


def report_paths(
    names: Collection[str], classes: int, folder: StrPath, other_output: StrPath | None = None
) -> list[Path]:
    """All that `save_report` may write for models of these names, and `other_output` may not."""
    if Path(folder).is_file():
        raise InputError(f"{folder} is a file; give a folder for the errors")
    paths = [Path(folder, "costs.csv"), *files_of_figures(Path(folder, "costs"))]
    for own in _model_folders(names, folder):
        paths += [own / "errors.json", *(own / f"{name}.csv" for name in _TABLES)]
        paths += [*figures.figure_paths(classes, own), *pictures.picture_paths(own)]
    if other_output and Path(other_output).resolve() in map(Path.resolve, paths):
        raise InputError(f"{other_output} is one of the files on errors; choose another name")
    return paths


def save_report(
    models: Mapping[str, Analysis],
    folder: StrPath,
    images: Mapping[int, ImageFile] | None = None,
    on_ground: tables.OnGround | None = None,
) -> list[Path]:
    """Write the tables and figures, and pictures of the `images`, which go by their positions.

    The files of `report_paths` that an earlier report left are replaced or removed.
    """
    possible = report_paths(models, len(next(iter(models.values())).truth.classes), folder)
    refuse_overwriting(possible, (image.path for image in (images or {}).values()))
    texts = {Path(folder, "costs.csv"): f"{tables.cost_table(models).csv()}\n".encode()}
    folders = dict(zip(_model_folders(models, folder), models.values(), strict=True))
    for own, analysis in folders.items():
        lists = tables.suspect_csvs(analysis, on_ground) | {
            "classes": f"{tables.class_table(analysis).csv()}\n".encode(),
            "confusion": tables.confusion_csv(analysis),
            "images": tables.images_csv(analysis),
        }
        texts |= {own / f"{name}.csv": lists[name] for name in _TABLES}
        texts[own / "errors.json"] = tables.to_json(analysis)
    for stale in set(possible) - set(texts):
        stale.unlink(missing_ok=True)
    for path, text in texts.items():
        write_atomically(path, text)
    written = [*texts, *figures.save_cost_figure(models, Path(folder, "costs"))]
    for own, analysis in folders.items():
        written += figures.save_model_figures(analysis, own)
    # Last, as a broken image stops the run.
    for own, analysis in folders.items():
        written += pictures.save_pictures(analysis, images, own) if images else []
    return written


def describe(models: Mapping[str, Analysis], form: str = "text") -> str:
    """The tables, in one of the forms of `Table`."""
    parts = [tables.cost_table(models)] + [
        tables.class_table(analysis, name if len(models) > 1 else "Class")
        for name, analysis in models.items()
    ]
    return "\n\n".join(getattr(table, form)() for table in parts)


def _model_folders(names: Collection[str], folder: StrPath) -> list[Path]:
    if len(names) == 1:
        return [Path(folder)]
    return [Path(folder, as_file_name(f"{number}-{name}")) for number, name in enumerate(names, 1)]
