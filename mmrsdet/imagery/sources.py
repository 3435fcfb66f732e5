"""The files that GDAL reads for one raster."""

import os
import re
from pathlib import Path
from xml.etree import ElementTree

from mmrsdet.errors import InputError
from mmrsdet.files import refuse_larger

# Of the images that hold their own pixels, as a VRT does not.
IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".jp2"})
# A mosaic of about 200,000 three-band files.
MAX_VRT_MIB = 256

# A URL, one of GDAL's network file systems, or a connection string of one of its web drivers.
REMOTE = re.compile(
    r"(https?|ftps?):/|/vsi(curl|s3|gs|az|adls|oss|swift|webhdfs|hdfs)"
    r"|^(wms|wmts|wcs|eedai?|daas|plmosaic|pg):",
    re.IGNORECASE,
)
SOURCE_TAGS = ("sourcefilename", "sourcedataset", "serverurl", "serviceurl", "getcapabilitiesurl")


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
