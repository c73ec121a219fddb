"""The checks on whether a run's mAP means anything: `finished`, `measured`, `leak`, `baseline` and `coverage`."""

from collections.abc import Iterator

from detbench.results.about import About, DatasetFacts
from detbench.results.glossary import baseline_name
from detbench.results.rows import Run, VerdictRow
from detbench.results.wording import points, points_with_interval
from detbench.scoring.rows import NEAR_ZERO, is_near_zero
from detbench.verdict.bounds import Figure, more_labels, unmeasured

# A lead of this size that is not yet clear calls for more labels, not for another model.
LARGE_LEAD = 0.1
# A run that did not finish might have been the best, or have shown that this one is not good enough.
UNFINISHED = unmeasured("finished", None, "the benchmark was interrupted", "run the same command again")
# The only `leak` row that passes because it was checked.
NO_LEAK = VerdictRow("leak", "pass", "by its `trained_on`, it has not seen the scored images")


def measured(run: Run) -> Iterator[VerdictRow]:
    """Only a run that was not measured as it should be gets this row."""
    if run.status == "failed":
        yield VerdictRow("measured", "fail", run.warning("failed") or "it failed")
    elif run.status == "skipped":
        yield unmeasured("measured", None, f"it was skipped, as {run.warning('skipped')}")
    elif run.map is None:
        yield unmeasured("measured", None, "it has no mAP", "score a split that has labels")
    elif misread := run.warning("misread"):
        yield unmeasured("measured", None, misread.rstrip("."))


def leak(run: Run) -> VerdictRow:
    if found := run.warning("leak"):
        return VerdictRow("leak", "fail", found)
    if found := run.warning("likely_leak"):
        return unmeasured("leak", None, found)
    unknown = run.warning("unknown_training")
    return VerdictRow("leak", "pass", unknown) if unknown else NO_LEAK


def baseline(run: Run, best: Run | None, facts: DatasetFacts) -> VerdictRow:
    if is_near_zero(run.map):
        note = f"it scores near zero, {points(run.map)} mAP"
        return VerdictRow("baseline", "fail", note, run.map, run.map_low, run.map_high, NEAR_ZERO)
    if best is None or run.baseline_margin is None:
        return VerdictRow("baseline", "pass", "it scores above zero, and no baseline was run", run.map, limit=NEAR_ZERO)
    lead, name = Figure(run.baseline_margin, run.baseline_margin_low, run.baseline_margin_high), best.key.model
    note = f"its lead over the {baseline_name(name)} is {points_with_interval(*lead, sign='+')} points"
    if lead.low is not None and lead.low > 0:
        return VerdictRow("baseline", "pass", note, *lead, 0.0, name)
    if best.warning("leak"):
        note += ", but the split's leak inflates that baseline"
        remedy = "split the dataset again, with `group_by`"
        return VerdictRow("baseline", "unsure", note, *lead, 0.0, name, remedy, doubt="not_measured")
    if lead.value >= LARGE_LEAD or (lead.low is None and lead.value > 0):
        return VerdictRow("baseline", "unsure", note, *lead, 0.0, name, more_labels(lead, 0.0, facts), doubt="met")
    return VerdictRow("baseline", "fail", f"{note}, so it is not clearly better", *lead, 0.0, name)


def coverage(facts: DatasetFacts) -> Iterator[VerdictRow]:
    """Only on a dataset with `production`."""
    if not (production := facts.production):
        return
    if production.failure:
        yield unmeasured("coverage", None, f"production was not compared: {production.failure.rstrip('.')}")
    elif production.gaps:
        note = f"the test set does not cover production, so there is no mAP for it: {production.gaps[0]}"
        yield unmeasured("coverage", None, note, "label such images: `production_images` ranks a few")
    else:
        yield VerdictRow("coverage", "pass", "the test set covers production")


def trust_rows(run: Run, baselines: list[Run], about: About) -> list[VerdictRow]:
    rows, facts = [*([UNFINISHED] if about.interrupted else []), *measured(run)], about.datasets[run.key.dataset]
    if run.map is None:
        return rows
    best = next((other for other in baselines if other.key.model == run.best_baseline), None)
    return [*rows, leak(run), baseline(run, best, facts), *coverage(facts)]
