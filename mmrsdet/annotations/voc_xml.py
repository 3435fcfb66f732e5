"""One label file in PASCAL VOC's XML, with the oriented boxes that others have added to it."""

import re
from collections.abc import Sequence

from lxml import etree

from mmrsdet.annotations import outlines
from mmrsdet.annotations.names import Classes
from mmrsdet.annotations.per_image import Labels
from mmrsdet.errors import InputError
from mmrsdet.files import read_limited

# Over 100,000 objects; DIOR's largest file is 0.1 MB.
MAX_MIB = 32
MAX_COORDINATE = 1e9

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
# roLabelImg's, with radians clockwise.
_RECTANGLE = ("cx", "cy", "w", "h", "angle")
_DIOR_R = ("left_top", "right_top", "right_bottom", "left_bottom")
# By their first tag: those of DIOR-R, of converters from DOTA, and of SSDD. SSDD's centre, size
# and angle agree only roughly with its corners.
_QUADRILATERALS = {
    f"x{ends[0]}": tuple(f"{axis}{end}" for end in ends for axis in "xy")
    for ends in ([f"_{corner}" for corner in _DIOR_R], "0123", "1234")
}
_ORIENTED = ("robndbox", "rotated_bndbox")
_UNUSUAL = frozenset({*_ORIENTED, "attributes"})
_CVAT_DEGREES = etree.XPath("attributes/attribute[name='rotation']/value")
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}

_CAPITAL_OR_PREFIX = re.compile(rb"</[a-z0-9_]*[A-Z:]")
_PARSER = etree.XMLParser(
    resolve_entities=False, remove_comments=True, remove_pis=True, remove_blank_text=True
)


def read_xml(file: str, classes: Classes) -> Labels:
    """Read the objects and the declared size. Empty `classes` accept every name."""
    root = read_tree(file, "annotation", "VOC's <annotation>; export as PASCAL VOC")
    names, corners, difficult = list[str](), list[float](), []
    oriented: dict[int, outlines.Outline] = {}
    accepted = set()
    for item in root.iter("object"):
        fields = {child.tag: child for child in item}
        try:
            name, box = fields["name"], fields["bndbox"]
            texts = {child.tag: child.text for child in box}
            x1, y1 = float(texts["xmin"]), float(texts["ymin"])
            x2, y2 = float(texts["xmax"]), float(texts["ymax"])
            is_usual = len(fields) == len(item) and len(box) == 4 and _UNUSUAL.isdisjoint(fields)
        except (KeyError, TypeError, ValueError):
            x1 = y1 = x2 = y2 = is_usual = False
        if not (is_usual and abs(x1) + abs(y1) + abs(x2) + abs(y2) < MAX_COORDINATE):
            (name,) = _children(item, ("name",), file)
            (x1, y1, x2, y2), outline = _any_box(item, file)
            if outline:
                oriented[len(names)] = outline
        corners += x1, y1, x2, y2
        names.append(text := (name.text or "").strip())
        if text not in accepted:
            if not text:
                raise error_at(file, name, "<name> is empty; write the object's class")
            if classes.names and text not in classes:
                raise error_at(file, name, classes.unknown(text))
            accepted.add(text)
        difficult.append("difficult" in fields and _is_set(fields["difficult"], file))
    size = declared_size(root.find("size/width"), root.find("size/height"))
    labels = Labels(tuple(names), tuple(corners), tuple(difficult), size)
    return labels.with_outlines(oriented, drawn_so=True) if oriented else labels


def _any_box(item: etree._Element, file: str) -> tuple[Sequence[float], outlines.Outline | None]:
    """An object's upright box, and its oriented one if it has one."""
    has_upright = item.find("bndbox/xmin") is not None
    tags = _ORIENTED if has_upright else (*_ORIENTED, "bndbox", "polygon")
    written = (_outline(box, file) for tag in tags for box in item.iterfind(tag))
    outline = next(filter(None, written), None)
    if outline and not has_upright:
        return outlines.extent(outline), outline
    (box,) = _children(item, ("bndbox",), file)
    corners = numbers_in(box, _CORNERS, file)
    if _number(box.find("angle")):
        problem = "an <angle> in <bndbox> could be in any unit and direction; write this oriented "
        raise error_at(file, box, problem + "box as roLabelImg's <robndbox>, or by its corners")
    x1, y1, x2, y2 = corners
    for value in _CVAT_DEGREES(item):
        if (degrees := _number(value)) and degrees % 180:
            outline = outlines.of_turned_box(x1, y1, x2, y2, degrees)
            return outlines.extent(outline), outline
    return corners, outline


def _outline(box: etree._Element, file: str) -> outlines.Outline | None:
    for first, tags in _QUADRILATERALS.items():
        if box.find(first) is not None and box.find("x5") is None:
            return tuple(numbers_in(box, tags, file))
    if box.tag in _ORIENTED:
        return outlines.of_rectangle(*numbers_in(box, _RECTANGLE, file))
    return None


def numbers_in(parent: etree._Element, tags: tuple[str, ...], file: str) -> list[float]:
    """The number in the one child with each of `tags`."""
    numbers = []
    for child in _children(parent, tags, file):
        if (number := _number(child)) is None:
            problem = f"<{child.tag}> is {_text(child)[:40]!r}; write a number, as in 12.5"
            raise error_at(file, child, problem)
        numbers.append(number)
    return numbers


def _is_set(flag: etree._Element, file: str) -> bool:
    text = _text(flag).lower()
    if text not in _FLAGS:
        raise error_at(file, flag, f"<difficult> is {text[:40]!r}; write 0 or 1")
    return _FLAGS[text]


def read_tree(file: str, root_tag: str, expected: str, max_mib: int = MAX_MIB) -> etree._Element:
    """The document's root, with tags in lower case and without namespaces."""
    content = read_limited(file, max_mib, "cut the image and its labels into tiles")
    try:
        root = etree.fromstring(content, _PARSER)
    except etree.XMLSyntaxError as error:
        raise InputError(
            f"{file}, line {error.lineno or 1}: broken or truncated XML ({error.msg}); "
            "restore the file, or mend it and save it as UTF-8"
        ) from None
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and (declarations.entities() or declarations.system_url):
        raise InputError(f"{file} declares XML entities or a DTD; remove its <!DOCTYPE>")
    # In UTF-16 neither a capital nor a namespace can be seen.
    if b"\0" in content or b"xmlns" in content or _CAPITAL_OR_PREFIX.search(content):
        for element in root.iter(etree.Element):
            element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != root_tag:
        raise error_at(file, root, f"<{root.tag}> is not {expected}")
    return root


def declared_size(across: etree._Element | None, down: etree._Element | None) -> tuple[int, int]:
    """Zero where missing or meaningless: the image's real size replaces it anyway."""
    width, height = _number(across) or 0, _number(down) or 0
    return (int(width), int(height)) if min(width, height) >= 1 else (0, 0)


def _children(parent: etree._Element, tags: tuple[str, ...], file: str) -> list[etree._Element]:
    """The one child with each of `tags`."""
    by_tag = {child.tag: child for child in parent}
    children = [by_tag[tag] for tag in tags if tag in by_tag]
    if len(children) < len(tags) or len(by_tag) < len(parent):
        for tag in tags:
            if (count := len(parent.findall(tag))) != 1:
                raise error_at(file, parent, f"<{parent.tag}> has {count} <{tag}>; give it one")
    return children


def _text(element: etree._Element | None) -> str:
    return "" if element is None else (element.text or "").strip()


def _number(element: etree._Element | None) -> float | None:
    try:
        number = float(_text(element))
    except ValueError:
        return None
    return number if abs(number) < MAX_COORDINATE else None


def error_at(file: str, element: etree._Element, problem: str) -> InputError:
    return InputError(f"{file}, line {element.sourceline}: {problem}")
