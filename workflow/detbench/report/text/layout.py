"""Tables and paragraphs for a terminal of 100 columns."""

import io
import textwrap

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

WIDTH = 100


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def render_table(headers: list[str], rows: list[list[str]], text_columns: int = 1) -> str:
    """The first columns are names, which fold to fit. The rest are figures, which do not."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(headers):
        is_text = index < text_columns
        table.add_column(header, justify="left" if is_text else "right", no_wrap=not is_text, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    stream = io.StringIO()
    Console(file=stream, width=WIDTH, color_system=None, force_jupyter=False).print(table)
    return "".join(f"{line.rstrip().replace('─', '-')}\n" for line in stream.getvalue().splitlines())


def paragraph(text: str, bullet: str = "") -> str:
    """An option or a name with a hyphen stays whole, so that it can be copied."""
    return (
        textwrap.fill(
            printable(text), WIDTH, initial_indent=bullet, subsequent_indent=" " * len(bullet), break_on_hyphens=False
        )
        + "\n"
    )
