import numpy as np
from PIL import Image

from mmrsdet.drawing import BLUE, GREEN, RED, class_colours, draw_boxes, draw_outcomes, sheet_of


def test_outcomes_surround_their_boxes_and_leave_the_image_alone():
    image = np.zeros((40, 100, 3), np.uint8)
    picture = draw_outcomes(image, [[10, 10, 20, 20]], [[40, 10, 50, 20]], [[70, 10, 80, 20]])
    row = [picture.getpixel((x, 15)) for x in range(100)]
    lines = {x: colour for x, colour in enumerate(row) if any(colour)}
    assert lines == {9: GREEN, 20: GREEN, 39: RED, 50: RED, 69: BLUE, 80: BLUE}
    assert not image.any()


def test_a_caption_stays_inside_a_grey_image():
    colours = class_colours([23])
    picture = draw_boxes(np.zeros((60, 60), np.uint8), [[58, 0, 57.5, 5]], colours, ["ship 0.9"])
    assert picture.getpixel((40, 0)) == colours[0]


def test_a_sheet_is_filled_row_by_row():
    dots = [Image.new("RGB", (1, 1), colour) for colour in (RED, GREEN, BLUE)]
    sheet = sheet_of(dots, 2, (3, 5))
    assert sheet.size == (6, 10)
    assert [sheet.getpixel(at) for at in ((1, 2), (4, 2), (1, 7))] == [RED, GREEN, BLUE]
