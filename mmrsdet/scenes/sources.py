"""Which files a batch reads."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree

from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, refuse_larger

SUFFIXES = (".tif", ".tiff", ".vrt", ".jp2", ".jpg", ".jpeg", ".png", ".bmp", ".webp")
DRIVERS = ("GTiff", "VRT", "JP2OpenJPEG", "JPEG", "PNG", "BMP", "WEBP")
# A mosaic of about 200,000 three-band files.
MAX_VRT_MIB = 256

# A URL, one of GDAL's network file systems, or a connection string of one of its web drivers.
REMOTE = re.compile(
    r"(https?|ftps?):/|/vsi(curl|s3|gs|az|adls|oss|swift|webhdfs|hdfs)"
    r"|^(wms|wmts|wcs|eedai?|daas|plmosaic|pg):",
    re.IGNORECASE,
)
SOURCE_TAGS = ("sourcefilename", "sourcedataset", "serverurl", "serviceurl", "getcapabilitiesurl")


def find_scenes(inputs: Iterable[StrPath], leave_out: Iterable[Path] = ()) -> list[Path]:
    """Expand folders, in sorted order and naming each file once."""
    outputs = {path.resolve() for path in leave_out}
    scenes: dict[Path, Path] = {}
    for given in inputs:
        if REMOTE.search(os.fspath(given)):
            raise InputError(
                f"{given} is not a local file; download it, or name it in a VRT and pass "
                "--allow-remote"
            )
        path = Path(given)
        if not path.exists():
            raise InputError(f"{path} does not exist")
        files = list(_rasters_under(path, outputs)) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path} holds no file ending in {', '.join(SUFFIXES)}")
        for file in files:
            scenes.setdefault(file.resolve(), file)
    if not scenes:
        raise InputError("no scene was given")
    return list(scenes.values())


def _rasters_under(folder: Path, outputs: set[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.resolve() in outputs:
            continue
        if path.is_dir():
            # A link back to a parent would never end.
            if not folder.resolve().is_relative_to(path.resolve()):
                yield from _rasters_under(path, outputs)
        elif path.suffix.lower() in SUFFIXES:
            yield path


def source_files(path: Path, allow_remote: bool) -> list[Path]:
    """`path` and the local files that it names, if it is a VRT, however deeply nested.

    GDAL fetches some sources as it opens a VRT, so remote ones are looked for before that.
    """
    files = [path.resolve()]
    seen = set(files)
    for file in files:
        for name in _named_sources(file):
            if REMOTE.search(name):
                if not allow_remote:
                    raise InputError(
                        f"it reads {name.split('?')[0]} over the network; pass --allow-remote if "
                        "you trust it"
                    )
                continue
            # Either may be meant, as the relativeToVRT attribute says.
            for source in ((file.parent / name).resolve(), Path(name).resolve()):
                if source not in seen and os.path.isfile(source):
                    seen.add(source)
                    files.append(source)
    return files


def sidecars(path: Path) -> list[Path]:
    """The files beside a raster from which GDAL may take its georeference or mask."""
    suffix = path.suffix or ".tif"
    endings = (
        f"{suffix}.aux.xml",
        f"{suffix}.msk",
        f"{suffix}w",
        f"{suffix[:2]}{suffix[-1]}w",
        ".wld",
    )
    return [file for ending in endings if (file := path.with_suffix(ending)).is_file()]


def _named_sources(path: Path) -> list[str]:
    with path.open("rb") as file:
        if not file.read(256).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
            return []
    refuse_larger(path, path.stat().st_size, MAX_VRT_MIB, "divide it into several")
    try:
        elements = ElementTree.parse(path).iter()
    except ElementTree.ParseError as error:
        raise InputError(f"{path.name} is not valid XML ({error})") from None
    return [
        element.text.strip()
        for element in elements
        if element.text and element.tag.lower().endswith(SOURCE_TAGS)
    ]
