"""Tables and sentences for Jupyter, in which users' names stay text."""

from collections.abc import Iterable, Sequence
from html import escape


def _cells(tag: str, cells: Iterable[object]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    body = "".join(_cells("td", row) for row in rows)
    return f"<table><thead>{_cells('th', headers)}</thead><tbody>{body}</tbody></table>" if body else ""


def sentences(texts: Iterable[str]) -> str:
    return f"<p>{'<br>'.join(map(escape, texts))}</p>"


def shown(*parts: str) -> str:
    """Without its classes, MathJax would take what lies between two dollar signs for a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
