"""One label file in PASCAL VOC's XML."""

import os
import re

from lxml import etree

from mmrsdet.annotations.names import Classes
from mmrsdet.annotations.per_image import Labels
from mmrsdet.errors import InputError
from mmrsdet.files import refuse_larger

# Over 100,000 objects; DIOR's largest file is 0.1 MB.
MAX_MIB = 32
MAX_COORDINATE = 1e9

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_ORIENTED = ("robndbox", "polygon", "points", "rotated_box", "x0", "x3", "x_left_top")
_ANGLES = etree.XPath("attributes/attribute[name='rotation']/value | bndbox/angle")
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}

_CAPITAL_OR_PREFIX = re.compile(rb"</[a-z0-9_]*[A-Z:]")
_PARSER = etree.XMLParser(
    resolve_entities=False, remove_comments=True, remove_pis=True, remove_blank_text=True
)
_SIZE = etree.XPath("size[1]/width[1] | size[1]/height[1]")


def read_xml(file: str, classes: Classes) -> Labels:
    """Read the objects and the declared size. Empty `classes` accept every name."""
    descriptor = os.open(file, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        length = os.fstat(descriptor).st_size
        refuse_larger(file, length, MAX_MIB, "cut the image and its labels into tiles")
        content = os.read(descriptor, length)
    finally:
        os.close(descriptor)
    root = _tree(content, file)
    names, corners, difficult = [], list[float](), []
    accepted = set()
    for item in root.iter("object"):
        fields = {child.tag: child for child in item}
        try:
            name, box = fields["name"], fields["bndbox"]
            texts = {child.tag: child.text for child in box}
            x1, y1 = float(texts["xmin"]), float(texts["ymin"])
            x2, y2 = float(texts["xmax"]), float(texts["ymax"])
            is_usual = len(fields) == len(item) and len(box) == 4 and "attributes" not in fields
        except (KeyError, TypeError, ValueError):
            x1 = y1 = x2 = y2 = is_usual = False
        if not (is_usual and abs(x1) + abs(y1) + abs(x2) + abs(y2) < MAX_COORDINATE):
            _check_object(item, fields, file)
        corners += x1, y1, x2, y2
        names.append(text := (name.text or "").strip())
        if text not in accepted:
            if not text:
                raise _error(file, name, "<name> is empty; write the object's class")
            if classes.names and text not in classes:
                raise _error(file, name, classes.unknown(text))
            accepted.add(text)
        difficult.append("difficult" in fields and _is_set(fields["difficult"], file))
    return Labels(tuple(names), tuple(corners), tuple(difficult), _declared_size(root))


def _check_object(item: etree._Element, fields: dict[str, etree._Element], file: str) -> None:
    """Name the fault of an object that has one."""
    _refuse_oriented(item, file)
    _, box = _children(item, fields, ("name", "bndbox"), file)
    for corner in _children(box, {child.tag: child for child in box}, _CORNERS, file):
        if _number(corner) is None:
            problem = f"<{corner.tag}> is {_text(corner)[:40]!r}; write pixels, as in 12.5"
            raise _error(file, corner, problem)


def _is_set(flag: etree._Element, file: str) -> bool:
    text = _text(flag).lower()
    if text not in _FLAGS:
        raise _error(file, flag, f"<difficult> is {text[:40]!r}; write 0 or 1")
    return _FLAGS[text]


def _tree(content: bytes, file: str) -> etree._Element:
    """The document's root, with tags in lower case and without namespaces."""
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
    if root.tag != "annotation":
        raise _error(file, root, f"<{root.tag}> is not VOC's <annotation>; export as PASCAL VOC")
    return root


def _refuse_oriented(item: etree._Element, file: str) -> None:
    # CVAT writes a turned box as its unturned <bndbox> and an angle.
    turned = any(map(_number, _ANGLES(item)))
    if turned or (
        next(item.iter(_ORIENTED), None) is not None and item.find("bndbox/xmin") is None
    ):
        raise _error(
            file,
            item,
            "this is an oriented box, and horizontal ones (<bndbox> with xmin, ymin, xmax and "
            "ymax) are needed; DIOR has them in 'Annotations/Horizontal Bounding Boxes'",
        )


def _declared_size(root: etree._Element) -> tuple[int, int]:
    """Zero where missing or meaningless: the image's real size replaces it anyway."""
    sides = {side.tag: _number(side) for side in _SIZE(root)}
    width, height = sides.get("width") or 0, sides.get("height") or 0
    return (int(width), int(height)) if min(width, height) >= 1 else (0, 0)


def _children(
    parent: etree._Element, by_tag: dict[str, etree._Element], tags: tuple[str, ...], file: str
) -> list[etree._Element]:
    """The one child with each of `tags`."""
    children = [by_tag[tag] for tag in tags if tag in by_tag]
    if len(children) < len(tags) or len(by_tag) < len(parent):
        for tag in tags:
            if (count := len(parent.findall(tag))) != 1:
                raise _error(file, parent, f"<{parent.tag}> has {count} <{tag}>; give it one")
    return children


def _text(element: etree._Element | None) -> str:
    return "" if element is None else (element.text or "").strip()


def _number(element: etree._Element | None) -> float | None:
    try:
        number = float(_text(element))
    except ValueError:
        return None
    return number if abs(number) < MAX_COORDINATE else None


def _error(file: str, element: etree._Element, problem: str) -> InputError:
    return InputError(f"{file}, line {element.sourceline}: {problem}")
