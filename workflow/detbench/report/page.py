"""Writes report.html and summary.txt from the result tables."""

import argparse
import base64
import gzip
from pathlib import Path

import jinja2
import msgspec
import yaml
from plotly.offline import get_plotlyjs

from detbench.base.exits import stopping_on_error
from detbench.report.findings import Findings
from detbench.report.results import PAGE, SUMMARY, results_folder
from detbench.report.store import Results, load_judged
from detbench.report.terminal import summarise
from detbench.report.web.details import details
from detbench.report.web.summary import summary
from detbench.storage.files import replacing

TEMPLATES = Path(__file__).parent / "templates"
NOT_SHOWN = ("timing_samples", "resamples", "splits", "head_to_head", "production_images", "worst_images")


def _packed(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, 5, mtime=0)).decode()


def _import_map() -> dict[str, dict[str, str]]:
    """The scripts stay modules, with no bundler, and yet inside the one file."""
    sources = {path.name: base64.b64encode(path.read_bytes()) for path in sorted(TEMPLATES.glob("scripts/*.js"))}
    return {
        "imports": {f"report/{name}": f"data:text/javascript;base64,{own.decode()}" for name, own in sources.items()}
    }


def render(results: Results) -> str:
    summaries, packed, photos = [], [], []
    for name in results.about.datasets:
        findings = Findings(results, name)
        figures, pictures = details(results, name, findings)
        summaries.append(summary(results, name, findings))
        packed.append(_packed(msgspec.json.encode(figures)))
        photos.append(pictures)
    timed = [run for run in results.runs if run.total_ms]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_function"] = lambda value, **_: msgspec.json.encode(value).decode()
    return environment.get_template("report.html").render(
        summaries=summaries,
        details=packed,
        photos=photos,
        about=results.about,
        config=yaml.safe_dump(results.about.config, sort_keys=False, allow_unicode=True, default_flow_style=None),
        machines=list(dict.fromkeys((run.key.hardware, run.machine, run.cpu, run.gpu, run.threads) for run in timed)),
        versions=list(dict.fromkeys(run.versions.strip("{}").replace('"', "") for run in timed if run.versions)),
        plotly=_packed(get_plotlyjs().encode()),
        import_map=_import_map(),
    )


def write_report(folder: Path) -> None:
    results = load_judged(folder, NOT_SHOWN)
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
