"""Decoding an image with OpenCV, as training does."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.images import image_size, refuse_too_many_pixels


def decode(file: str, flags: int = cv2.IMREAD_COLOR) -> NDArray | None:
    """The pixels, by default in BGR order, or None if the file is damaged."""
    try:
        refuse_too_many_pixels(file, *image_size(file) or (0, 0))
        return cv2.imdecode(np.fromfile(file, np.uint8), flags)
    except (cv2.error, OSError):
        return None


def is_intact(file: str) -> bool:
    # A JPEG is read to its end even when only an eighth of its size is asked for.
    is_jpeg = file.lower().endswith((".jpg", ".jpeg"))
    return decode(file, cv2.IMREAD_REDUCED_GRAYSCALE_8 if is_jpeg else cv2.IMREAD_COLOR) is not None
