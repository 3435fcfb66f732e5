"""Scenes made of real NWPU images, and the arguments that the scene benchmarks share."""

import argparse
from dataclasses import dataclass

import cv2
import numpy as np
import rasterio

from mmrsdet.annotations.nwpu import NWPU

UTM = dict(crs="EPSG:32631", transform=rasterio.Affine(0.5, 0, 590000, 0, -0.5, 5750000))


@dataclass
class Mosaic:
    pixels: np.ndarray
    # Where each image lies, as x1, y1, x2, y2.
    places: list[tuple[int, int, int, int]]
    boxes: np.ndarray
    labels: np.ndarray


def parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("model", help="a checkpoint of a model for NWPU, or its run's folder")
    parser.add_argument("--data-root", default="data/nwpu")
    parser.add_argument("--split", default="test")
    return parser


def mosaics(
    root: str,
    split: str,
    limits: tuple[int, int] | None = None,
    count: int | None = None,
    per_mosaic: int = 65,
    width: int = 5000,
) -> list[Mosaic]:
    """Lay the images edge to edge, in rows, each first resized to fit `limits` (long, short)."""
    reading = NWPU(root).read(split)
    truth = reading.truth
    # Neighbouring numbers show the same kind of place, so a part of the split is drawn at random.
    order = np.random.default_rng(0).permutation(len(reading.image_paths))[:count]
    made = []
    for start in range(0, len(order), per_mosaic):
        images, places, boxes, labels = [], [], [], []
        x = y = bottom = 0
        for index in order[start : start + per_mosaic]:
            image = cv2.imread(reading.image_paths[index], cv2.IMREAD_COLOR_RGB)
            size = np.array(image.shape[1::-1])
            scale = min(limits[0] / size.max(), limits[1] / size.min()) if limits else 1
            across, down = (size * scale + 0.5).astype(int).tolist()
            if x + across > width:
                x, y = 0, bottom
            images.append(cv2.resize(image, (across, down)))
            places.append((x, y, x + across, y + down))
            own = truth.select(truth.image == index)
            boxes.append(own.corners * np.tile((across, down) / size, 2) + (x, y, x, y))
            labels.append(own.label)
            x, bottom = x + across, max(bottom, y + down)
        pixels = np.zeros((bottom, max(place[2] for place in places), 3), np.uint8)
        for image, (x1, y1, x2, y2) in zip(images, places, strict=True):
            pixels[y1:y2, x1:x2] = image
        made.append(Mosaic(pixels, places, np.vstack(boxes), np.concatenate(labels)))
    return made


def write_scene(path: str, pixels: np.ndarray, size: tuple[int, int], **profile: object) -> None:
    """A tiled GeoTIFF of `pixels`, cut or repeated to `size`."""
    width, height = size
    with rasterio.open(
        path, "w", "GTiff", width, height, 3, dtype=pixels.dtype, tiled=True, **UTM, **profile
    ) as raster:
        for y in range(0, height, 256):
            rows = pixels.take(range(y, min(y + 256, height)), axis=0, mode="wrap")
            strip = rows.take(range(width), axis=1, mode="wrap").transpose(2, 0, 1)
            raster.write(strip, window=((y, y + len(rows)), (0, width)))
