"""`detbench history` as a table for each run."""

from collections.abc import Iterator

from detbench.base.errors import examples
from detbench.report.text.gate import title_of
from detbench.report.text.layout import paragraph
from detbench.report.text.table import one_line_table
from detbench.results.wording import counted, millis, points, points_with_interval
from detbench.verdict.history import Entry, RunHistory

HEADERS = ["date (UTC)", "weakest class", "mAP", "", "paired change", "mean latency ms", "verdict", "marks"]
BAR = 8
LEGEND = (
    "A change is of mAP since the row above, on the images that both scored. "
    "R: a regression. T: the test set changed, so mAP itself does not compare. M: the machine changed."
)


def when(entry: Entry) -> str:
    return f"{entry.date:%Y-%m-%d %H:%M}"


def cells(entry: Entry, best: float) -> list[str]:
    marks = {"R": entry.regressions, "T": entry.test_set_changed, "M": entry.machine_changed}
    return [
        when(entry),
        f"{entry.weakest_class} {points(entry.weakest_class_ap)}" if entry.weakest_class else "",
        points(entry.map) or entry.status,
        ("#" * round(BAR * (entry.map or 0) / (best or 1))).ljust(BAR, "."),
        points_with_interval(entry.change, entry.change_low, entry.change_high, "+"),
        millis(entry.total_ms),
        entry.verdict or "",
        "".join(mark for mark, is_set in marks.items() if is_set),
    ]


def rows(run: RunHistory) -> list[list[str]]:
    best = max(entry.map or 0 for entry in run.entries)
    return [cells(entry, best) for entry in run.entries]


def events(run: RunHistory) -> Iterator[str]:
    for entry in run.entries:
        said = [f"a regression in {examples(list(map(title_of, entry.regressions)))}"] if entry.regressions else []
        if entry.test_set_changed:
            shared = "" if entry.paired_images is None else f", of which {entry.paired_images:,} are as before"
            said.append(f"the test set changed to {entry.images:,} images{shared}")
        said += [f"not compared, as {entry.not_compared.rstrip('.')}"] if entry.not_compared else []
        if said:
            yield f"{when(entry)}, {entry.results}: {'; '.join(said)}."


def finding(run: RunHistory) -> str:
    """Of the latest entry. One that was not compared has no regression, but is not shown to be free of one."""
    *earlier, last = run.entries
    if last.map is None:
        latest = "the latest run has no mAP"
    elif last.regressions:
        latest = f"the latest run is worse on {examples(list(map(title_of, last.regressions)), 3)}"
    elif last.change is None:
        latest = f"the latest run has an mAP of {points(last.map)}, and was not compared with an earlier one"
    else:
        latest = f"the latest run shows no regression, and its mAP changed by {points(last.change, '+')} points"
    before = sum(bool(entry.regressions) for entry in earlier)
    return f"{run.name} on {run.dataset}: {latest}." + (
        f" {counted(before, 'earlier run')} regressed." if before else ""
    )


def history_text(runs: list[RunHistory]) -> str:
    parts = [
        paragraph(finding(run))
        + one_line_table(HEADERS, rows(run), names=["weakest class"], optional=[""])
        + "".join(paragraph(event, "- ") for event in events(run))
        for run in runs
    ]
    return "\n".join([*parts, paragraph(LEGEND)])
