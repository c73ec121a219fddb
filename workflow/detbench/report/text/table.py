"""A table whose every row is one line of the terminal."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from detbench.report.text.layout import WIDTH, printable

GAP, ELLIPSIS, SHORTEST_START, NARROWEST_NAME = "  ", "..", 10, 12


def _start(text: str, width: int) -> str:
    while cell_len(text := text[:width]) > width:
        text = text[:-1]
    return text


def _cut(name: str, width: int, start: int) -> str:
    if cell_len(name) <= width:
        return name
    return _start(name, start) + ELLIPSIS + _start(name[::-1], width - start - len(ELLIPSIS))[::-1]


def shortened(names: Sequence[str], width: int) -> dict[str, str]:
    """Names that differ stay different. A run's axes come last, so its end is kept by preference."""
    shown = {name: printable(name).strip() for name in names}
    starts = range(width - len(ELLIPSIS) + 1)
    for start in (*starts[SHORTEST_START:], *starts[:SHORTEST_START][::-1]):
        cut = {name: _cut(text, width, start) for name, text in shown.items()}
        if len(set(cut.values())) == len(cut):
            return cut
    room = width - len(f" #{len(shown)}")
    return {name: f"{_cut(text, room, room // 3)} #{place}" for place, (name, text) in enumerate(shown.items(), 1)}


def _in_two_lines(header: str, width: int) -> tuple[str, str]:
    """The second line is the one next to the figures."""
    words = header.split()
    splits = [(" ".join(words[:place]), " ".join(words[place:])) for place in range(len(words) or 1)]
    return min(splits, key=lambda lines: max(width, *map(cell_len, lines)))


def _width(header: str, cells: Sequence[str]) -> int:
    widest = max(map(cell_len, cells), default=0)
    return max(widest, *map(cell_len, _in_two_lines(header, widest)))


def _lines(columns: dict[str, list[str]], names: Sequence[str]) -> Iterator[str]:
    """The headings take two lines: their own, or one and a rule."""
    widths = {header: _width(header, cells) for header, cells in columns.items()}
    top, bottom = zip(*(_in_two_lines(*pair) for pair in widths.items()), strict=True)
    headings = [top, bottom] if any(top) else [bottom, tuple("-" * width for width in widths.values())]
    for row in (*headings, *zip(*columns.values(), strict=True)):
        cells = []
        for cell, (header, width) in zip(row, widths.items(), strict=True):
            pad = " " * (width - cell_len(cell))
            cells.append(cell + pad if header in names else pad + cell)
        yield GAP.join(cells).rstrip()


def _columns(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> list[tuple[str, list[str]]]:
    return [(header, [row[place] for row in rows]) for place, header in enumerate(headers)]


def left_out(headers: Sequence[str], rows: Sequence[Sequence[str]], optional: Sequence[str]) -> list[str]:
    """Those of the `optional` columns that must go, in their order, for the rest to fit."""
    widths = {header: _width(header, cells) + len(GAP) for header, cells in _columns(headers, rows)}
    gone = []
    for header in optional:
        if header in widths and sum(widths.values()) - len(GAP) > WIDTH:
            del widths[header]
            gone.append(header)
    return gone


def one_line_table(
    headers: Sequence[str], rows: Sequence[Sequence[str]], names: Sequence[str] = (), optional: Sequence[str] = ()
) -> str:
    """To fit, `optional` columns are left out, and then those of `names`, by default the first, are shortened."""
    gone, names = left_out(headers, rows, optional), names or headers[:1]
    columns = {header: cells for header, cells in _columns(headers, rows) if header not in gone}
    taken = sum(_width(*column) for column in columns.items() if column[0] not in names) + len(GAP) * (len(columns) - 1)
    short = shortened(
        [name for header in names for name in columns[header]], max((WIDTH - taken) // len(names), NARROWEST_NAME)
    )
    columns |= {header: [short[name] for name in columns[header]] for header in names}
    return "".join(f"{line}\n" for line in _lines(columns, names))
