"""Reads the XML files that users bring, within stated limits."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from detbench.base.errors import UserError

_FAULTS = (ParseError, ValueError, LookupError)


def _plain(tag: str) -> str:
    return tag.rpartition("}")[2].lower()


def root_tag(path: Path) -> str | None:
    """What kind of document this is, from its start alone. None if it is no XML."""
    try:
        with path.open("rb") as stream:
            return _plain(next(ElementTree.iterparse(stream, ("start",)))[1].tag)
    except (OSError, *_FAULTS):
        return None


def read_xml(path: Path, limit: int) -> Element:
    """Tags are in lower case, with no namespace."""
    if path.stat().st_size > limit:
        raise UserError(f"{path} is over the limit of {limit:,} bytes. Split it, or check the path.")
    try:
        root: Element = ElementTree.parse(path).getroot()
    except _FAULTS as error:
        raise UserError(f"{path} is not plain XML: {error}. Export it again.") from error
    for element in root.iter():
        element.tag = _plain(element.tag)
    return root


def text_at(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()
