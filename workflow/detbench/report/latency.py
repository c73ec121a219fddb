"""A run's timing columns, from its repeats."""

import json
from datetime import UTC, datetime

import numpy as np
from scipy.special import stdtrit

from detbench.measure.steps import Timing
from detbench.models.steps import Machine
from detbench.report.p95 import Times, set_p95
from detbench.report.rows import Run, SampleRow

NOISY_FROM = 0.1


def set_machine(run: Run, machine: Machine) -> None:
    run.machine, run.cpu, run.gpu = machine.machine, machine.cpu, machine.gpu
    run.versions = json.dumps(machine.versions)


def _set_readings(run: Run, timing: Timing) -> None:
    set_machine(run, timing.machine)
    run.threads, run.peak_memory_mb, health = timing.threads, timing.peak_memory_mb, timing.health
    run.other_cpu_load, run.gpu_other_processes = health.other_cpu_load, health.gpu_other_processes
    run.gpu_clock_mhz, run.gpu_throttled = health.gpu_clock_mhz, health.gpu_throttled
    run.gpu_energy_mj, run.gpu_memory_mb = health.gpu_energy_mj, health.gpu_memory_mb


def set_timing(run: Run, repeats: list[Timing]) -> None:
    """The readings shown are those of the most disturbed repeat."""
    _set_readings(run, max(repeats, key=lambda timing: len(timing.warnings)))
    run.timed_at = datetime.fromtimestamp(int(min(timing.started for timing in repeats)), UTC)
    for timing in repeats:
        for text in timing.warnings:
            run.warn("timing", text)

    stages = np.array(
        [(one.preprocess_ms, one.inference_ms, one.postprocess_ms) for timing in repeats for one in timing.samples]
    )
    totals = stages.sum(axis=1)
    mean = float(totals.mean())
    run.preprocess_ms, run.inference_ms, run.postprocess_ms = stages.mean(axis=0).tolist()
    run.total_p50_ms, run.total_p95_ms, run.total_p99_ms = np.percentile(totals, (50, 95, 99)).tolist()
    run.total_ms, run.fps = mean, 1000 / mean
    set_p95(run, each := list(map(Times.of, repeats)))
    if len(repeats) < 2:
        return
    # Iterations of one process are alike, so only repeats give the mean an interval.
    means = np.array([own.ms.mean() for own in each])
    margin = float(stdtrit(len(means) - 1, 0.975) * means.std(ddof=1) / np.sqrt(len(means)))
    run.total_ms_low, run.total_ms_high = max(0.0, mean - margin), mean + margin
    if (spread := float(np.ptp(means) / means.mean())) > NOISY_FROM:
        run.warn("timing", f"noisy timing: its repeats differ by {spread:.0%}")


def sample_rows(repeats: list[Timing]) -> list[SampleRow]:
    return [
        SampleRow(sample.file, repeat, sample.preprocess_ms, sample.inference_ms, sample.postprocess_ms)
        for repeat, timing in enumerate(repeats)
        for sample in timing.samples
    ]
