"""report.html: one file that holds its data, scripts and pictures."""

import base64
import gzip
import shlex
from datetime import UTC, datetime
from pathlib import Path

import jinja2
import msgspec
import yaml
from plotly.offline import get_plotlyjs

from detbench.data.dataset import Dataset
from detbench.data.steps import Scenes
from detbench.report.findings import Findings
from detbench.report.html.details import details
from detbench.report.html.shapes import Project
from detbench.report.html.summary import summary
from detbench.results.about import About
from detbench.results.glossary import FIGURES
from detbench.results.manifest import FLEETING_CONFIG
from detbench.results.pictures.scenes import scene_strips
from detbench.results.store import ResultTables
from detbench.results.wording import period

TEMPLATES = Path(__file__).parent / "templates"
NOT_SHOWN = (
    "timing_samples",
    "resamples",
    "splits",
    "head_to_head",
    "production_images",
    "worst_images",
)
ON_THE_PAGE = 300
PLAIN_CONFIGS = ("detbench", "config")


def _packed(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, 5, mtime=0)).decode()


def _import_map() -> dict[str, dict[str, str]]:
    """The scripts stay modules, with no bundler, and yet inside the one file."""
    sources = {path.name: base64.b64encode(path.read_bytes()) for path in sorted(TEMPLATES.glob("scripts/*.js"))}
    return {
        "imports": {f"report/{name}": f"data:text/javascript;base64,{own.decode()}" for name, own in sources.items()}
    }


def _project_name(about: About, folder: Path) -> str:
    """That of its config or, where that says nothing, of the folder that holds the config or the results."""
    configs = [Path(path) for path in (about.inputs.configs if about.inputs else ())]
    if len(configs) == 1 and not configs[0].name.startswith("."):
        return configs[0].parent.name if configs[0].stem in PLAIN_CONFIGS else configs[0].stem
    return folder.parent.name if folder.name == "results" else folder.name


def _date(results: ResultTables) -> str:
    moments = [run.timed_at for run in results.runs if run.timed_at]
    moments += [datetime.fromtimestamp(results.about.started, UTC)] if results.about.started else []
    return period(max(moments), max(moments)) if moments else ""


def _command(about: About, folder: Path, config: str) -> str:
    """A config that was given in Python is gone, so the command saves it again."""
    if f"/{FLEETING_CONFIG}" not in about.command:
        return about.command
    return (
        f"cd {shlex.quote(str(folder.parent))} && printf %s {shlex.quote(config)} > work/from-python.yaml "
        "&& detbench run work/from-python.yaml"
    )


def render(results: ResultTables, place: str) -> str:
    """`place` is where a command finds the results: an absolute path, or a URL."""
    summaries, packed, photos = [], [], []
    for name in results.about.datasets:
        findings = Findings(results, name)
        figures, pictures = details(results, name, findings)
        summaries.append(summary(results, name, findings))
        packed.append(_packed(msgspec.json.encode(figures)))
        photos.append(pictures)
    config = yaml.safe_dump(results.about.config, sort_keys=False, allow_unicode=True, default_flow_style=None)
    timed = [run for run in results.runs if run.total_ms]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_function"] = lambda value, **_: msgspec.json.encode(value).decode()
    return environment.get_template("report.html").render(
        name=_project_name(results.about, Path(place)),
        date=_date(results),
        project=Project(shlex.quote(place), FIGURES, summaries),
        details=packed,
        photos=photos,
        about=results.about,
        config=config,
        command=_command(results.about, Path(place), config),
        machines=list(dict.fromkeys((run.key.hardware, run.machine, run.cpu, run.gpu, run.threads) for run in timed)),
        versions=list(dict.fromkeys(run.versions.strip("{}").replace('"', "") for run in timed if run.versions)),
        plotly=_packed(get_plotlyjs().encode()),
        import_map=_import_map(),
    )


def scene_page(data: Dataset, scenes: Scenes, table: str) -> str:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True)
    strips = [(row, base64.b64encode(row.jpeg).decode()) for row in scene_strips("", data, scenes, ON_THE_PAGE)]
    return environment.get_template("scenes.html").render(summary=scenes.summary, strips=strips, table=table)
