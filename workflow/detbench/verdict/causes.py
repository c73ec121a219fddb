"""The one cause that a verdict gives for a run that does not pass, and the step that would remove it."""

import re
from typing import NamedTuple

from detbench.results.about import About, DatasetFacts
from detbench.results.glossary import baseline_name
from detbench.results.rows import Run, VerdictRow
from detbench.results.wording import counted
from detbench.verdict.bounds import SEVERITY, STATISTICAL
from detbench.verdict.row_words import figure_of, requirement_in_words

MOST_WORDS, FEW_IMAGES, FEW_GROUPS = 18, 100, 30
_MORE_ACCURATE = "try a more accurate model"
_AFTER_A_FAIL = {
    "baseline": "check its classes and preprocessing, or train it further",
    "collapsed": "train on more such images",
    "dead_class": "check the class's name, or train on more of it",
    "false_alarms": "look for missing labels, or train on more background",
    "p95_ms": "try a smaller model or image size, or a faster format",
    "streams": "try a smaller model or image size, or a faster format",
    "map_loss": "try a more accurate model or format",
    "false_positives_per_image": "raise its thresholds with `protocol.min_precision`",
    "subgroup_retained": "train on more such images",
    "corruption_retained": "train with that corruption",
    "file_mb": "try a smaller model, or a lower precision",
    "licences": "try a model with another licence",
}


class Cause(NamedTuple):
    text: str
    step: str


def main_row(rows: list[VerdictRow]) -> VerdictRow:
    """Rows that make the others' figures meaningless come first. Of doubts, chance comes last."""
    return max(rows, key=lambda row: (SEVERITY[row.verdict], row.doubt not in STATISTICAL))


def _first_clause(note: str) -> str:
    """A note may quote an error of any length. A setting such as `device: cuda` ends no clause."""
    ends = (found.start() for found in re.finditer(r"`[^`]*`|([.:;] )", note) if found[1])
    words = note[: next(ends, None)].rstrip(".").split()
    return " ".join(words) if len(words) <= MOST_WORDS else " ".join(words[:MOST_WORDS]) + " [...]"


def lack(row: VerdictRow, run: Run) -> str:
    """What is said of a run, after its name."""
    if run.status == "skipped":
        return f"was skipped, as {_first_clause(run.warning('skipped') or 'it cannot run here')}"
    match row.requirement, row.verdict:
        case "measured", "fail":
            return "failed to run" if run.map is None else "could not be timed"
        case "measured", _:
            return "has no mAP" if run.map is None else "gives outputs that seem misread"
        case "leak", "fail":
            return f"has a leak, as {_first_clause(row.note.partition(', and ')[0])}"
        case "leak", _:
            return "may have been trained on the scored images"
        case "coverage", _:
            return "is not shown to work in production"
        case "baseline", "fail" if row.subject is None:
            return "scores near zero"
        case "baseline", _:
            doubt = "clearly" if row.verdict == "fail" else "yet shown to be"
            return f"is not {doubt} better than the {baseline_name(row.subject or '')}"
        case "collapsed", "fail":
            return f"collapses, with {figure_of(row, with_interval=False)}"
        case _ if row.doubt == "disturbed":
            return "had its timing disturbed"
    if row.verdict == "unsure":
        why = "" if figure_of(row) else f", as {_first_clause(row.note)}"
        return f"is unsure on {requirement_in_words(row)}{why}"
    figure = figure_of(row, with_interval=False)
    return f"fails on {requirement_in_words(row)}, " + (f"with {figure}" if figure else f"as {_first_clause(row.note)}")


def _split_again(dataset: str, about: About) -> str:
    datasets = about.config.get("datasets")
    entry = datasets.get(dataset) if isinstance(datasets, dict) else None
    is_given = isinstance(entry, dict) and entry.get("split") == "given"
    return "replace `split: given` with shares" if is_given else "split the dataset again, with `group_by`"


def next_step(row: VerdictRow, run: Run, about: About) -> str:
    if run.status == "skipped":
        return "see `detbench doctor` for what can run here"
    match row.requirement, row.verdict:
        case "measured", "fail":
            return "fix its error, and run the same command again"
        case "measured", _ if not row.remedy:
            return "let `detbench init --model` find its settings"
        case "leak", "fail":
            return "score it on images that it never saw"
        case "leak", _:
            return "set `trained_on`"
        case "coverage", _ if not row.remedy:
            return "check the dataset's `production`"
    improve = _AFTER_A_FAIL.get(row.requirement, _MORE_ACCURATE)
    # Settling such a doubt would only turn it into a fail.
    return improve if row.doubt == "far_short" else row.remedy or improve


def _few(facts: DatasetFacts) -> str | None:
    if facts.images < FEW_IMAGES:
        return counted(facts.images, "image")
    return f"{counted(facts.groups, 'group')} of images" if facts.groups < FEW_GROUPS else None


def main_cause(subject: str, run: Run, rows: list[VerdictRow], baselines: list[Run], about: About) -> Cause:
    """`subject` names the run."""
    row, facts = main_row(rows), about.datasets[run.key.dataset]
    text, step = f"{subject} {lack(row, run)}", next_step(row, run, about)
    own = (other for other in baselines if (other.key.dataset, other.key.model) == (run.key.dataset, row.subject))
    leak = next((other.warning("leak") for other in own), None)
    if (row.requirement, row.verdict) == ("baseline", "unsure") and leak:
        text = f"{_first_clause(leak.partition(', and ')[0])}, so {subject} has no fair baseline"
        step = _split_again(run.key.dataset, about)
    elif row.doubt in (*STATISTICAL, "far_short") and row.requirement != "p95_ms" and (few := _few(facts)):
        text = f"on only {few}, {text}"
        step = f"label more images, or {step}" if row.doubt == "far_short" else step
    if more := sum(other.verdict == row.verdict for other in rows) - 1:
        verb = ", and fails" if row.verdict == "fail" else ", and is unsure on"
        link = " and" if text.endswith(f"unsure on {requirement_in_words(row)}") else verb
        text += f"{link} {counted(more, 'more requirement')}"
    return Cause(text, step)
