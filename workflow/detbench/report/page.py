"""Writes report.html and summary.txt from the result tables."""

import argparse
from pathlib import Path

import jinja2
import yaml
from plotly.offline import get_plotlyjs

from detbench.base.exits import stopping_on_error
from detbench.report.findings import Findings
from detbench.report.load_section import load_section
from detbench.report.page_data import dataset_data
from detbench.report.results import PAGE, SUMMARY, results_folder
from detbench.report.store import Results, load_judged
from detbench.report.terminal import summarise
from detbench.storage.files import replacing

TEMPLATES = Path(__file__).parent / "templates"
NOT_SHOWN = ("timing_samples", "resamples", "splits", "head_to_head", "part_resamples", "production_images")


def render(results: Results) -> str:
    datasets = []
    for name, facts in results.about.datasets.items():
        findings = Findings(results, name)
        datasets.append(
            {
                "name": name,
                "description": facts.describe(name),
                "findings": findings,
                "load": load_section(results, name),
                "coverage": [row for row in results.coverage if row.dataset == name],
                "data": dataset_data(results, name, findings),
            }
        )
    timed = [run for run in results.runs if run.total_ms]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html").render(
        datasets=datasets,
        about=results.about,
        config=yaml.safe_dump(results.about.config, sort_keys=False, allow_unicode=True, default_flow_style=None),
        machines=list(dict.fromkeys((run.key.hardware, run.machine, run.cpu, run.gpu, run.threads) for run in timed)),
        versions=list(dict.fromkeys(run.versions.strip("{}").replace('"', "") for run in timed if run.versions)),
        plotly=get_plotlyjs(),
    )


def write_report(folder: Path) -> None:
    results = load_judged(folder, leave_out=NOT_SHOWN)
    texts = {PAGE: render(results), SUMMARY: summarise(results, folder / PAGE)}
    with results_folder(folder).writing(texts):
        for name, text in texts.items():
            with replacing(folder / name) as partial:
                partial.write_text(text, "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m detbench.report.page", description=__doc__)
    parser.add_argument("--results", type=Path, required=True, metavar="DIR")
    args = parser.parse_args()
    with stopping_on_error():
        write_report(args.results)


if __name__ == "__main__":
    main()
