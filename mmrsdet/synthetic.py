"""Small drawn scenes in NWPU's layout, for the demo and for tests. They are not real imagery."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from mmrsdet.files import StrPath

_GROUNDS = ((96, 112, 72), (134, 122, 96), (84, 98, 104), (112, 112, 108))
_WHITE, _CLAY, _GRASS, _DARK = (238, 238, 232), (190, 104, 66), (48, 140, 66), (34, 36, 44)
_ALL = (0, 0, 1, 1)
# For each of NWPU's classes: its width over its length, and shapes in a unit square.
_SPRITES: list[tuple[Any, ...]] = [
    (1.0, ("ellipse", (0.42, 0, 0.58, 1), _WHITE), ("polygon", (0.5, 0.2, 1, 0.6, 0, 0.6), _WHITE)),
    (0.45, ("polygon", (0.5, 0, 1, 0.3, 1, 1, 0, 1, 0, 0.3), _DARK)),
    (1.0, ("ellipse", _ALL, (205, 208, 214)), ("ellipse", (0.35, 0.35, 0.65, 0.65), _DARK)),
    (1.0, ("polygon", (0.5, 0, 1, 0.5, 0.5, 1, 0, 0.5), (214, 176, 110))),
    (0.55, ("rectangle", _ALL, _GRASS), ("rectangle", (0, 0.47, 1, 0.53), _WHITE)),
    (0.65, ("rectangle", _ALL, (52, 92, 190)), ("ellipse", (0.3, 0.38, 0.7, 0.62), _CLAY)),
    (0.6, ("ellipse", _ALL, _CLAY), ("ellipse", (0.22, 0.15, 0.78, 0.85), _GRASS)),
    (0.9, ("rectangle", _ALL, (22, 62, 92)), ("rectangle", (0.4, 0, 0.6, 0.8), _WHITE)),
    (0.4, ("rectangle", _ALL, (176, 172, 164)), ("rectangle", (0.42, 0, 0.58, 1), (232, 200, 40))),
    (0.55, ("rectangle", _ALL, (204, 36, 44)), ("rectangle", (0.12, 0.25, 0.88, 0.42), _DARK)),
]


def write_scenes(root: StrPath, count: int, size: int = 192, seed: int = 0) -> None:
    """Write `count` scenes of `size` pixels, with their labels, under `root`."""
    images, labels = Path(root, "positive image set"), Path(root, "ground truth")
    for folder in (images, labels):
        folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    for number in range(1, count + 1):
        scene, lines = _ground(size, random), []
        # One object to a cell of a 3x3 grid, so that none hides another.
        for cell in random.choice(9, random.integers(3, 8), replace=False):
            label = int(random.integers(len(_SPRITES)))
            sprite = _sprite(label, int(size / 3 * random.uniform(0.45, 0.95)), random)
            slack = size // 3 - np.array(sprite.size)
            x, y = map(int, np.array(divmod(cell, 3)) * (size // 3) + random.integers(slack + 1))
            scene.paste(sprite, (x, y), sprite)
            lines.append(f"({x},{y}),({x + sprite.width},{y + sprite.height}),{label + 1}\n")
        scene.save(images / f"{number:03}.jpg", quality=90)
        (labels / f"{number:03}.txt").write_text("".join(lines))


def _ground(size: int, random: np.random.Generator) -> Image.Image:
    fields = np.array(_GROUNDS, np.uint8)[random.integers(len(_GROUNDS), size=(4, 4))]
    smooth = np.asarray(Image.fromarray(fields).resize((size, size), Image.Resampling.BICUBIC))
    grain = random.normal(0, 6, (size, size, 1))
    return Image.fromarray(np.clip(smooth + grain, 0, 255).astype(np.uint8))


def _sprite(label: int, length: int, random: np.random.Generator) -> Image.Image:
    aspect, *shapes = _SPRITES[label]
    sprite = Image.new("RGBA", (round(length * aspect), length))
    draw = ImageDraw.Draw(sprite)
    for shape, points, colour in shapes:
        pixels = np.reshape(points, (-1, 2)) * (np.array(sprite.size) - 1)
        shade = np.clip(np.array(colour) + random.integers(-15, 16), 0, 255)
        getattr(draw, shape)(pixels.ravel().tolist(), fill=tuple(shade.tolist()))
    return sprite.rotate(90 * int(random.integers(4)), expand=True)
