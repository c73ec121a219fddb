"""Each run over several results folders, in time order, and what changed from one to the next."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from detbench.base.errors import UserError
from detbench.base.records import Record
from detbench.base.urls import hide_secrets
from detbench.results.keys import RunKey, varying
from detbench.results.reading import find_results
from detbench.results.rows import Status, Verdict
from detbench.results.scored_set import NotKept
from detbench.results.store import ONLY_TO_SHOW
from detbench.verdict.bounds import small_loss
from detbench.verdict.gate.pairing import NotComparable, Side, other_machine, paired
from detbench.verdict.gate.regression import Comparison, Margins, comparisons, latency_comparison
from detbench.verdict.judge import load_judged

LATENCY_MARGIN = 0.1


class Entry(Record, frozen=True):
    """One run in one results folder. The fields from `test_set_changed` on compare it with its last scored entry.

    `change` is of mAP, on the `paired_images` that both scored. `regressions` are where `check` finds it worse.
    """

    results: str
    date: datetime
    status: Status
    verdict: Verdict | None
    images: int | None
    map: float | None
    map_corrected: float | None
    map_low: float | None
    map_high: float | None
    weakest_class: str | None
    weakest_class_ap: float | None
    total_ms: float | None
    total_p95_ms: float | None
    artifact_sha256: str | None
    test_set_changed: bool = False
    machine_changed: bool = False
    paired_images: int | None = None
    change: float | None = None
    change_low: float | None = None
    change_high: float | None = None
    regressions: list[Comparison] = []
    not_compared: str | None = None


class RunHistory(Record, frozen=True):
    run_id: str
    dataset: str
    name: str
    entries: list[Entry]


def _entry(side: Side) -> Entry:
    run = side.run
    classes = [row for row in side.results.per_class.get(run.key, ()) if row.ap is not None]
    weakest = min(classes, key=lambda row: (row.ap, -row.boxes), default=None)
    return Entry(
        side.name,
        side.date,
        run.status,
        run.verdict,
        run.images,
        run.map,
        run.map_corrected,
        run.map_low,
        run.map_high,
        weakest.class_name if weakest else None,
        weakest.ap if weakest else None,
        run.total_ms,
        run.judged_p95_ms,
        run.artifact_sha256,
    )


def _compared(new: Side, old: Side) -> Entry:
    is_same_set, is_elsewhere = new.run.dataset_sha256 == old.run.dataset_sha256, bool(other_machine(new.run, old.run))
    entry = replace(_entry(new), test_set_changed=not is_same_set, machine_changed=is_elsewhere)
    if is_same_set and (new.run.artifact_sha256, new.run.map) == (old.run.artifact_sha256, old.run.map):
        found = [] if is_elsewhere else list(latency_comparison([], new.run, old.run, LATENCY_MARGIN))
        entry = replace(entry, paired_images=new.run.images, change=0.0)
    else:
        try:
            with paired(new, old, with_subgroups=False) as (results, candidate, against, pairing):
                found = comparisons(results, candidate, against, Margins(small_loss(against.map or 0), LATENCY_MARGIN))
        except (NotComparable, NotKept) as reason:
            return replace(entry, not_compared=str(reason))
        change = {"change": found[0].change, "change_low": found[0].low, "change_high": found[0].high}
        entry = replace(entry, paired_images=pairing.images, **change)
    return replace(entry, regressions=[item for item in found if item.verdict == "fail"])


def history(places: Sequence[str]) -> list[RunHistory]:
    """A folder that is given twice, or a copy of one, counts once."""
    by_run, seen = defaultdict[RunKey, list[Side]](list), set[tuple[object, ...]]()
    for place in places:
        results = load_judged(folder := find_results(place), (*ONLY_TO_SHOW, "resamples", "part_resamples", "matches"))
        for run in results.runs:
            side = Side(hide_secrets(place), folder, results, run)
            if run.kind == "model" and run.status != "skipped" and (mark := (run.key, side.date, run.map)) not in seen:
                seen.add(mark)
                by_run[run.key].append(side)
    if not by_run:
        raise UserError("these results hold baselines alone. Give those of a config with a model.")
    histories = []
    for key, sides in by_run.items():
        entries, last = [], None
        for side in sorted(sides, key=lambda side: side.date):
            is_scored = side.run.map is not None
            entries.append(_compared(side, last) if last and is_scored else _entry(side))
            last = side if is_scored else last
        axes = varying([other for other in by_run if other.dataset == key.dataset])
        histories.append(RunHistory(key.id, key.dataset, key.name(axes), entries))
    return sorted(histories, key=lambda own: (own.dataset, own.name))
