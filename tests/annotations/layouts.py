"""Small generated datasets in the layouts of the real ones."""

import hashlib
import json

import numpy as np
import rasterio
import shapely
from PIL import Image
from rasterio import warp

SIZE = (96, 64)
BOX = (10, 20, 40, 50)
# Four corners that make no rectangle.
DIAMOND = (20, 30, 40, 10, 70, 28, 44, 50)
DIOR_R = ("_left_top", "_right_top", "_right_bottom", "_left_bottom")


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def picture(path, size=SIZE, seed=None, **options):
    """Different pixels for each path, or for each `seed`."""
    noise = hashlib.shake_128(str(seed or path).encode()).digest(8 * 8 * 3)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.frombytes("RGB", (8, 8), noise).resize(size).save(path, **options)
    return path


def voc_object(name, box=BOX, extra=""):
    corners = tags(**dict(zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)))
    return f"<object><name>{name}</name>{extra}<bndbox>{corners}</bndbox></object>"


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())


def cornered(name, outline, box="rotated_bndbox", ends="1234", extra=""):
    """An object with four corners, by default as SSDD writes them."""
    corners = dict(zip((axis + end for end in ends for axis in "xy"), outline, strict=True))
    return tags(object=tags(name=name, **{box: extra + tags(**corners)}))


def hrsc_xml(*rectangles, size=SIZE):
    keys = ("mbox_cx", "mbox_cy", "mbox_w", "mbox_h", "mbox_ang")
    ships = (tags(HRSC_Object=tags(**dict(zip(keys, each, strict=True)))) for each in rectangles)
    declared = tags(Img_SizeWidth=size[0], Img_SizeHeight=size[1])
    return tags(HRSC_Image=declared + tags(HRSC_Objects="\n".join(ships)))


def cvat_image(name, shapes, size=SIZE, subset="default"):
    attributes = f'name="{name}" subset="{subset}" width="{size[0]}" height="{size[1]}"'
    return f"<image {attributes}>{shapes}</image>\n"


def voc_xml(*objects, size=SIZE):
    """The first object is on line 4."""
    declared = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    lines = ["<annotation>", "<filename>old name.jpg</filename>", declared, *objects]
    return "\n".join([*lines, "</annotation>", ""])


def voc(folder, objects, labels="Annotations", images="JPEGImages"):
    """`objects` maps each image's name to the class of its one box."""
    for name, class_name in objects.items():
        write(folder / labels / f"{name}.xml", voc_xml(voc_object(class_name)))
        if images is not None:
            picture(folder / images / f"{name}.jpg")
    return folder


def nwpu(folder, count=30, labels="ground truth", images="positive image set"):
    for number in range(1, count + 1):
        write(folder / labels / f"{number:03}.txt", f"(10,20),(40,50),{number % 3 + 1} \n")
        picture(folder / images / f"{number:03}.jpg")
    return folder


def dior(folder, labels="Annotations/Horizontal Bounding Boxes", images="JPEGImages-{}"):
    trainval = {"00001": "golffield", "05862": "ship", "05863": "Expressway-Service-area"}
    voc(folder, trainval, labels, images.format("trainval"))
    return voc(folder, {"11726": "windmill", "23463": "dam"}, labels, images.format("test"))


def rsod(folder, count=8):
    for name in ("aircraft", "oiltank", "overpass", "playground"):
        objects = {f"{name}_{number}": name for number in range(1, count + 1)}
        voc(folder / name, objects, "Annotation/xml")
    return folder


def coco(file, objects, categories, first_id=0, **changes):
    """`objects` maps each file_name to the class of its one box, `categories` names to ids."""
    numbered = list(enumerate(objects.items(), first_id))
    content = {
        "images": [
            {"id": id_, "file_name": name, "width": SIZE[0], "height": SIZE[1]}
            for id_, (name, _) in numbered
        ],
        "categories": [{"id": id_, "name": name} for name, id_ in categories.items()],
        "annotations": [
            {"image_id": id_, "category_id": categories[name], "bbox": [10, 20, 30, 30], **changes}
            for id_, (_, name) in numbered
        ],
    }
    return write(file, json.dumps(content))


def classes_of(reading):
    return [reading.truth.classes[label] for label in reading.truth.label]


def faults_of(reading):
    return sorted(finding.fault.name for finding in reading.findings)


def ground(seed, size=(300, 200)):
    """Grey pixels with detail at every scale, as land has."""
    random = np.random.default_rng(seed)
    layers = (random.normal(128, 40, (side, side)).astype(np.float32) for side in (8, 32, 96))
    return np.mean([Image.fromarray(layer).resize(size) for layer in layers], 0).astype(np.uint8)


def raster(path, pixels, crs="EPSG:32633", west=500_000, north=0, step=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    place = {"crs": crs, "transform": rasterio.Affine(step, 0, west, 0, -step, north)}
    with rasterio.open(
        path, "w", "GTiff", *pixels.shape[::-1], 1, dtype=pixels.dtype, **place
    ) as f:
        f.write(pixels, 1)
    return path


def layer(path, boxes, fields=None, crs="EPSG:32633", west=500_000, **options):
    """Polygons around `boxes`, which are in the pixels of a `raster` at `west`."""
    from pyogrio import raw

    def place(pixels):
        metres = pixels * [1, -1] + [west, 0]
        return np.transpose(warp.transform("EPSG:32633", crs, *metres.T)) if crs else metres

    path.parent.mkdir(parents=True, exist_ok=True)
    shapes = shapely.to_wkb(shapely.transform(shapely.box(*np.reshape(boxes, (-1, 4)).T), place))
    columns = [
        np.array(v, object if isinstance(v[0], str) else None) for v in (fields or {}).values()
    ]
    raw.write(
        str(path), shapes, columns, list(fields or ()), crs=crs, geometry_type="Polygon", **options
    )
    return path
