"""One trial of MLPerf's LoadGen against the workers, and what its log says of it."""

import json
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from detbench.base.errors import require
from detbench.measure.load.worker import Request
from detbench.measure.load.workers import Workers
from detbench.measure.steps import Scenario, ThroughputRow

LOG_MARK = ":::MLLOG "
SECONDS_BETWEEN_LOOKS = 0.05
# LoadGen calls fewer invalid.
SINGLE_STREAM_QUERIES = 64
# Enough for LoadGen to accept a p95 with three images over the limit.
SERVER_QUERIES = 200
LEAST_BACKLOG_TO_GIVE_UP = 32
RATE_KEYS: dict[Scenario, str] = {
    "SingleStream": "result_qps_with_loadgen_overhead",
    "Offline": "result_samples_per_second",
    "Server": "result_completed_samples_per_sec",
}


def import_loadgen() -> Any:
    return require("mlperf_loadgen", "load")


def _read_log(folder: Path) -> dict[str, Any]:
    lines = (folder / "mlperf_log_detail.txt").read_text("utf-8", "replace").splitlines()
    starts = tuple(f'{LOG_MARK}{{"key": "{key}' for key in ("result_", "early_stopping_met", "generated_"))
    entries = [json.loads(line.removeprefix(LOG_MARK)) for line in lines if line.startswith(starts)]
    return {entry["key"]: entry["value"] for entry in entries}


def _why_invalid(log: dict[str, Any]) -> str:
    causes = {
        "result_perf_constraints_met": "the p95 was over the limit",
        "early_stopping_met": "too many images were late for it to be sure of the p95",
        "result_min_queries_met": "it gave up on the backlog",
        "result_min_duration_met": "the trial was too short",
    }
    cause = next((text for key, text in causes.items() if log.get(key) is False), "see its log")
    return f"LoadGen calls it invalid: {cause}"


class _Test:
    """LoadGen blocks and cannot be interrupted, so it runs in a thread while the caller's collects the answers."""

    def __init__(self, workers: Workers) -> None:
        self._loadgen, self._workers = import_loadgen(), workers
        self._open: set[int] = set()
        self._has_issued_all = self._has_failed = False

    def _issue(self, samples: list[Any]) -> None:
        requests = [Request(sample.id, sample.index) for sample in samples]
        self._open.update([request.id for request in requests])
        if not self._has_failed:
            self._workers.submit(requests)

    def _flush(self) -> None:
        self._has_issued_all = True

    def _complete(self, ids: Iterable[int]) -> None:
        if ids := list(ids):
            self._open.difference_update(ids)
            self._loadgen.QuerySamplesComplete([self._loadgen.QuerySampleResponse(id, 0, 0) for id in ids])

    def _abandon(self, thread: threading.Thread, is_server: bool) -> None:
        """LoadGen returns only once every query has an answer. Server stops issuing soonest if it gets none."""
        self._has_failed = True
        while thread.is_alive():
            if self._has_issued_all or not is_server:
                self._complete(self._open.copy())
            thread.join(0.001)

    def run(self, settings: Any, folder: Path) -> None:
        loadgen, images = self._loadgen, self._workers.images
        logs = loadgen.LogSettings()
        logs.log_output.outdir, logs.enable_trace = str(folder), False
        system = loadgen.ConstructSUT(self._issue, self._flush)
        # Nothing is loaded ahead, since reading the file is part of the path.
        library = loadgen.ConstructQSL(images, images, lambda _: None, lambda _: None)
        # By default, any audit.config in the current folder would override the settings.
        no_audit = str(folder / "audit.config")
        thread = threading.Thread(
            target=loadgen.StartTestWithLogSettings, args=(system, library, settings, logs, no_audit), daemon=True
        )
        thread.start()
        try:
            while thread.is_alive():
                self._complete(answer.id for answer in self._workers.collect(SECONDS_BETWEEN_LOOKS))
        except BaseException:
            self._abandon(thread, settings.scenario == loadgen.TestScenario.Server)
            raise
        loadgen.DestroyQSL(library)
        loadgen.DestroySUT(system)


class LoadGen:
    """Each trial lasts at least `seconds`, and leaves LoadGen's own logs in a folder under `logs`."""

    def __init__(self, workers: Workers, logs: Path, seconds: float, seed: int) -> None:
        self._workers, self._logs, self._seconds, self._seed = workers, logs, seconds, seed

    def _trial(self, scenario: Scenario, name: str, limit_ms: float | None = None, **values: float) -> ThroughputRow:
        loadgen, folder = import_loadgen(), self._logs / name
        settings = loadgen.TestSettings()
        settings.scenario, settings.mode = getattr(loadgen.TestScenario, scenario), loadgen.TestMode.PerformanceOnly
        settings.qsl_rng_seed = settings.sample_index_rng_seed = settings.schedule_rng_seed = self._seed
        settings.min_duration_ms = round(1000 * self._seconds)
        for key, value in values.items():
            setattr(settings, key, value)
        folder.mkdir(parents=True, exist_ok=True)
        _Test(self._workers).run(settings, folder)

        log = _read_log(folder)
        is_valid = log["result_validity"] == "VALID"
        p50, p90, p95, p99 = (log[f"result_{rank}.00_percentile_latency_ns"] / 1e6 for rank in (50, 90, 95, 99))
        return ThroughputRow(
            scenario=scenario,
            batch_size=self._workers.batch_size,
            workers=self._workers.count,
            images_per_s=float(log[RATE_KEYS[scenario]]),
            mean_ms=log["result_mean_latency_ns"] / 1e6,
            p50_ms=p50,
            p90_ms=p90,
            p95_ms=p95,
            p99_ms=p99,
            limit_ms=limit_ms,
            images=log["result_query_count"] * log["generated_samples_per_query"],
            valid=is_valid,
            note=None if is_valid else _why_invalid(log),
        )

    def server_seconds(self, per_s: float) -> float:
        return max(self._seconds, SERVER_QUERIES / per_s)

    def single_stream(self, most_per_s: float) -> ThroughputRow:
        """LoadGen makes its queries beforehand, twice as many as `most_per_s` would use up."""
        return self._trial(
            "SingleStream",
            "SingleStream",
            min_query_count=SINGLE_STREAM_QUERIES,
            single_stream_expected_latency_ns=1e9 / most_per_s,
        )

    def offline(self, images: int) -> ThroughputRow:
        # Any rate above the least would let LoadGen choose a count that is no whole number of batches.
        return self._trial("Offline", "Offline", min_query_count=images, offline_expected_qps=1e-3)

    def server(self, per_s: float, limit_ms: float) -> ThroughputRow:
        self._workers.forecast.begin("Server", f"{per_s:.3g} images a second", self.server_seconds(per_s))
        return self._trial(
            "Server",
            f"Server-{per_s:.4g}",
            limit_ms,
            min_query_count=SERVER_QUERIES,
            server_target_qps=per_s,
            server_target_latency_ns=round(1e6 * limit_ms),
            server_target_latency_percentile=0.95,
            server_max_async_queries=LEAST_BACKLOG_TO_GIVE_UP + round(4 * per_s * limit_ms / 1000),
        )
