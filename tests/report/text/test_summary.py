import itertools
import random
import re
from pathlib import Path

import pytest
from msgspec.structs import replace
from rich.cells import cell_len

from detbench.report.findings import Findings
from detbench.report.text.layout import WIDTH
from detbench.report.text.markdown import write_markdown
from detbench.report.text.table import one_line_table, shortened
from detbench.report.text.terminal import summarise
from detbench.results.glossary import BASELINES
from detbench.results.keys import RunKey
from detbench.results.rows import Run
from detbench.scoring.rows import RunWarning
from detbench.scoring.thresholds.goals import Goal
from verdict.judged import judged, of_class, run, subgroup, threshold

UNKNOWN = RunWarning("unknown_training", "what it was trained on is unknown, so a leak cannot be ruled out: set it")
LONG = "yolov8n-warehouse-forklifts-{}-augmented-finetuned-from-the-march-checkpoint"


def busy(share):
    return RunWarning("timing", f"busy machine: other processes competed for the CPUs during {share}% of the timing")


def results_of(keys, warnings=lambda index: [UNKNOWN, busy(90 + index % 10)], **stated):
    runs = [
        replace(
            run(key.model, 0.5 - index / 100, 30.0 - index, head_to_head_ms=31.0 - index),
            key=key,
            warnings=warnings(index),
        )
        for index, key in enumerate(keys)
    ]
    naive = [Run(key=RunKey("parts", name), kind="baseline", map=0.01) for name in BASELINES]
    rows = {
        "subgroups": [subgroup("north", 0.7), subgroup("small", 0.3, attribute="object size", collapsed=False)],
        "per_class": [of_class("bolt", 0.9)],
        "thresholds": [threshold("bolt", min_recall=0.5)],
    }
    tables = {name: {key.model: own for key in keys} for name, own in rows.items()}
    stated = {"p95_ms": 100, "map": 0.3, "classes": {"bolt": Goal(recall=0.5)}} | stated
    return judged(*runs, *naive, tables=tables, **stated)


def three(name="model{}"):
    return [RunKey("parts", name.format(index), "native", "onnx_fp32", "local") for index in range(3)]


def twelve(name="model{}", hardware=("local",)):
    axes = itertools.product(range(2), ["onnx_fp32", "openvino_int8", "tensorrt_fp16"], [320, 640])
    return [
        RunKey("parts", name.format(model), "native", format, hardware[index % len(hardware)], size)
        for index, (model, format, size) in enumerate(axes)
    ]


def summary(results):
    return summarise(results, Path("/report.html"))


@pytest.mark.parametrize("stated", [{}, {"map": 0.495}, {"p95_ms": 1, "file_mb": 3, "licences": ["MIT"]}], ids=str)
@pytest.mark.parametrize(
    ("keys", "most"),
    [(three(), 30), (three(LONG), 30), (twelve(), 40), (twelve(LONG), 40), (twelve(hardware=("pi", "orin")), 40)],
)
def test_it_fits_a_screen_with_one_line_for_each_run(keys, most, stated):
    lines = summary(results_of(keys, **stated)).splitlines()
    assert len(lines) <= most and max(map(len, lines)) <= WIDTH
    rows = [line for line in lines if re.search(r"\d\.\d .*  (recommended|pass|unsure|fail|baseline)$", line)]
    assert len({row.partition("  ")[0] for row in rows}) == len(rows) == len(keys) + len(BASELINES)


def test_like_warnings_are_joined_and_errors_are_not():
    def warnings(index):
        return [busy(90 + index), RunWarning("not_measured", f"the server answered {400 + index}")]

    texts = [warning.text for warning in Findings(results_of(three(), warnings), "parts").warnings()]
    assert "Every model: busy machine: other processes competed for the CPUs during 90-92% of the timing." in texts
    assert sum("the server answered" in text for text in texts) == 3


def test_what_does_not_fit_is_counted_and_the_gravest_warning_stays():
    def warnings(index):
        kinds = "predictions", "missing_classes", "threshold", "image_size"
        leak = [RunWarning("leak", "9 of 200 scored images are in train")] if index == 2 else []
        return [*(RunWarning(kind, f"{kind} of {'abc'[index]}") for kind in kinds), *leak]

    text = summary(results_of(three(), warnings))
    shown, (more,) = re.findall(r"^! model", text, re.MULTILINE), re.findall(r"report has (\d+) more warnings", text)
    every = 3 * 4 + 2  # with the leak, and that they were not timed head to head
    assert len(shown) + int(more) == every and len(text.splitlines()) <= 30
    assert "! model2: leak: 9 of 200" in text and "2 more lines on why other runs lost" in text


def test_a_run_that_passes_is_weaker_and_does_not_collapse_and_the_weakest_subgroup_is_the_lowest(tmp_path):
    results = results_of(three()[:1], lambda _: [])
    texts = [warning.text for warning in Findings(results, "parts").warnings()]
    assert texts == ["model0: weaker where site = north: 28.0 against 40.0."]
    assert "model0 is weakest on small objects, with an mAP of 12.0." in summary(results)
    write_markdown(tmp_path, results)
    assert "| small objects, 12.0 |" in (tmp_path / "comparison.md").read_text()


def test_a_skipped_run_shows_only_as_skipped(tmp_path):
    key = RunKey("parts", "a", "native", "tensorrt_fp16", "local")
    results = judged(
        run("a", 0.4), Run(key=key, kind="model", status="skipped", warnings=[RunWarning("skipped", "no GPU")])
    )
    write_markdown(tmp_path, results)
    for text in (summary(results), (tmp_path / "comparison.md").read_text()):
        assert "skipped" in text and "unsure" not in text.lower()
    assert "! Every tensorrt_fp16 run: skipped, as no GPU." in summary(results)


def test_saved_predictions_are_told_from_the_same_models_run():
    text = summary(judged(run("a", 0.4), run("a", 0.3, None)))
    assert re.findall(r"^(a[a-z ]*?)  +\d", text, re.MULTILINE) == ["a native plain local", "a"]


def test_shortened_names_stay_apart_and_within_their_width():
    draw = random.Random(0)
    for _ in range(300):
        stem, width = draw.choices("ab 模\n", k=draw.randint(1, 90)), draw.randint(12, 40)
        places = [draw.randrange(len(stem)) for _ in range(draw.randint(1, 12))]
        names = ["".join([*stem[:place], draw.choice("xy\t"), *stem[place:]]) for place in places]
        short = shortened(names, width)
        assert len(set(short.values())) == len(set(names)) and max(map(cell_len, short.values())) <= width


def test_optional_columns_go_before_a_name_is_cut():
    rows = [["n" * 80, "1" * 12, "2" * 12]]
    assert one_line_table(["run", "spare", "kept"], rows, optional=["spare"]).split()[-2:] == ["n" * 80, "2" * 12]
    cut = one_line_table(["run", "spare", "kept"], rows).splitlines()[-1]
    assert len(cut) == WIDTH and ".." in cut and cut.endswith(f"{'1' * 12}  {'2' * 12}")
