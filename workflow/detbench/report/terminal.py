"""The closing summary."""

from collections.abc import Iterator
from pathlib import Path

from detbench.report.findings import Findings
from detbench.report.layout import paragraph, render_table
from detbench.report.load_section import LoadSection, load_section
from detbench.report.rows import Run
from detbench.report.run_key import shared
from detbench.report.store import Results
from detbench.report.wording import expected_map, millis, points

HEADERS = ["run", "rank", "mAP", "expect (95%)", "margin", "pre", "infer", "post", "total"]


def _cells(run: Run, name: str) -> list[str]:
    has_failed_timing = run.status == "failed" and run.map is not None
    return [
        name,
        str(run.rank or ""),
        points(run.map) or run.status,
        expected_map(run).replace(" to ", "-"),
        points(run.baseline_margin, "+"),
        *map(millis, (run.preprocess_ms, run.inference_ms, run.postprocess_ms)),
        millis(run.total_ms) or "failed" * has_failed_timing,
    ]


def _comparison(findings: Findings) -> str:
    """A sentence below it gives the skipped runs, with their reasons."""
    runs = [run for run in findings.runs if run.status != "skipped"]
    legend = (
        "Times are in ms, and margin is over the best baseline. "
        f"mAP is on these {findings.facts.images:,} images, and `expect` is the mAP to expect on many more."
    )
    headers, rows = HEADERS, [_cells(run, findings.name(run)) for run in runs]
    if any(run.head_to_head_ms for run in runs):
        legend += " Compare runs by `paired`, their total when timed head to head."
        headers = [*headers, "paired"]
        rows = [[*row, millis(run.head_to_head_ms)] for row, run in zip(rows, runs, strict=True)]
    rows = [[*row, run.verdict or "baseline"] for row, run in zip(rows, runs, strict=True)]
    return f"{render_table([*headers, 'verdict'], rows)}\n{paragraph(legend)}"


def _under_load(load: LoadSection) -> list[str]:
    notes = (paragraph(note, "! ") for note in load.notes)
    return ["\n", render_table(load.headers, load.rows), "\n", *map(paragraph, load.sentences), *notes]


def _verdict(findings: Findings) -> Iterator[str]:
    for advice in findings.advice:
        yield "\n" + paragraph(f"Verdict{f' on {advice.hardware}' if advice.hardware else ''}: {advice.verdict}")
        yield from (paragraph(line, "- ") for line in advice.lines)
    yield from (paragraph(sentence, "! ") for sentence in findings.hard)


def summarise(results: Results, page: Path) -> str:
    parts = []
    for name, facts in results.about.datasets.items():
        findings = Findings(results, name)
        settings = ", ".join(f"{axis} {value}" for axis, value in shared([run.key for run in findings.runs]).items())
        parts += [
            "\n",
            paragraph(facts.describe(name)),
            paragraph(f"With {settings}.") if settings else "",
        ]
        parts += ["\n", _comparison(findings)]
        parts += [paragraph(sentence) for sentence in findings.when_timed()]
        parts += [paragraph(f"{item.hardware}: {text}", "* ") for item in findings.fronts() for text in item.sentences]
        measured = [*findings.fold_sentences(), *findings.leakage_sentences(), *findings.production_sentences()]
        parts += [paragraph(sentence, "- ") for sentence in measured]
        parts += [paragraph(sentence, "! ") for sentence in findings.worries()]
        parts += _under_load(load) if (load := load_section(results, name)) else []
        parts += _verdict(findings)
    return "".join([*parts, f"\nReport: {page.absolute()}\n"])
