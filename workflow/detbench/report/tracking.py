"""Logs a results folder to MLflow: a run with the config, verdict and report, and a child for each model's run."""

import re
import time
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import asdict

from detbench.base.digests import file_sha256
from detbench.base.errors import UserError, require
from detbench.base.urls import hide_secrets
from detbench.report.text.gate import requirements_markdown
from detbench.report.text.markdown import plain
from detbench.results.files import PAGE
from detbench.results.keys import varying
from detbench.results.rows import Run
from detbench.results.store import ONLY_TO_SHOW, ResultTables
from detbench.verdict.gate.gates import requirements_gate
from detbench.verdict.judge import load_judged

RESULT_TAG = "detbench.result"
# MLflow's limits, with room for a number that tells two keys apart.
LONGEST_KEY, LONGEST_VALUE = 240, 6000
RUN_TAGS = ("status", "verdict", "recommended", "task", "artifact_sha256", "dataset_sha256", "cpu", "gpu", "note")


class Tracked(NamedTuple):
    run_id: str
    is_new: bool


def _keyed(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """MLflow takes few signs in a key, and none that reads as another path."""
    keyed: dict[str, Any] = {}
    for name, value in values.items():
        key = re.sub(r"[^\w. -]|(?<=\.)\.", "_", prefix + name)[:LONGEST_KEY]
        keyed[f"{key}_{len(keyed)}" if key in keyed else key] = value
    return keyed


def _flat(value: object, path: str = "") -> dict[str, str]:
    if not isinstance(value, dict):
        return {path: str(value)[:LONGEST_VALUE]}
    return {key: text for name, own in value.items() for key, text in _flat(own, f"{path}.{name}".lstrip(".")).items()}


def _figures(run: Run, results: ResultTables) -> dict[str, float]:
    columns = {name: value for name, value in asdict(run).items() if type(value) in (int, float)}
    by_class = {row.class_name: row.ap for row in results.per_class.get(run.key, ()) if row.ap is not None}
    return columns | _keyed(by_class, "ap.")


def _log_child(client: Any, parent: Any, run: Run, results: ResultTables) -> None:
    from mlflow.entities import Metric, Param

    tags = {f"detbench.{name}": str(value)[:LONGEST_VALUE] for name in RUN_TAGS if (value := getattr(run, name))}
    tags |= {"mlflow.parentRunId": parent.info.run_id, RESULT_TAG: parent.data.tags[RESULT_TAG]}
    name = run.key.name(varying([own.key for own in results.runs]))
    name += f" on {run.key.dataset}" if len(results.about.datasets) > 1 else ""
    child = client.create_run(parent.info.experiment_id, parent.info.start_time, tags, name).info.run_id
    params = {"run_id": run.key.id, **run.key.values(run.key.__struct_fields__)}
    metrics = [Metric(key, value, parent.info.start_time, 0) for key, value in _figures(run, results).items()]
    client.log_batch(child, metrics, [Param(*pair) for pair in params.items()])
    client.set_terminated(child, "FAILED" if run.status == "failed" else "FINISHED")


def _log(client: Any, experiment: str, folder: Path, results: ResultTables, mark: str) -> str:
    from mlflow.entities import Param

    gate, started = requirements_gate(results), results.about.started or time.time()
    verdict = " ".join(gate.advice)[:LONGEST_VALUE]
    tags = {RESULT_TAG: mark, "detbench.verdict": gate.verdict, "mlflow.note.content": plain(verdict)[:LONGEST_VALUE]}
    name = f"detbench {time.strftime('%Y-%m-%d %H:%M', time.gmtime(started))}"
    run_id = (parent := client.create_run(experiment, int(1000 * started), tags, name)).info.run_id
    client.log_batch(run_id, params=[Param(*pair) for pair in _keyed(_flat(results.about.config)).items()])
    client.log_dict(run_id, results.about.config, "config.yaml")
    client.log_text(run_id, requirements_markdown(gate, results), "verdict.md")
    for path in filter(Path.is_file, (folder / PAGE, folder / "comparison.csv")):
        client.log_artifact(run_id, str(path))
    for run in results.runs:
        if run.kind == "model" and run.status != "skipped":
            _log_child(client, parent, run, results)
    client.set_terminated(run_id)  # last, so that it shows the whole to be there
    return str(run_id)


def _track(client: Any, folder: Path, experiment_name: str) -> Tracked:
    results, mark = load_judged(folder, ONLY_TO_SHOW), file_sha256(folder / "comparison.parquet")[:32]
    known = client.get_experiment_by_name(experiment_name)
    experiment = known.experiment_id if known else client.create_experiment(experiment_name)
    earlier = client.search_runs([experiment], f"tags.`{RESULT_TAG}` = '{mark}'", max_results=50_000)
    for run in earlier:
        if "mlflow.parentRunId" not in run.data.tags and run.info.status == "FINISHED":
            return Tracked(run.info.run_id, False)
    for run in earlier:  # what an interrupted try left
        client.delete_run(run.info.run_id)
    return Tracked(_log(client, experiment, folder, results, mark), True)


def track(folder: Path, uri: str, experiment: str) -> Tracked:
    mlflow = require("mlflow", "mlflow")
    try:
        return _track(mlflow.MlflowClient(uri), folder, experiment)
    except UserError:
        raise
    except Exception as error:  # the stores' errors share no base class
        cause = " ".join(hide_secrets(str(error)).split())[:300]
        raise UserError(f"cannot log to {hide_secrets(uri)}: {cause}. Check --mlflow, and run it again.") from None
