"""`detbench check`."""

import argparse
import os
from pathlib import Path

import msgspec

from detbench.base.errors import UserError, examples, naming
from detbench.base.names import name_key
from detbench.base.processes.exits import print_outcome
from detbench.base.urls import hide_secrets, is_url
from detbench.report.text.gate import regression_markdown, requirements_markdown
from detbench.results.reading import find_results
from detbench.results.rows import Run
from detbench.results.store import ONLY_TO_SHOW, ResultTables, find_run
from detbench.verdict.gate import gates
from detbench.verdict.gate.pairing import Side
from detbench.verdict.judge import load_current, load_judged


def _other_run(args: argparse.Namespace, runs: list[Run], candidate: Run) -> Run:
    with naming(hide_secrets(args.against)):
        if args.against_run:
            return find_run(runs, args.against_run)
        if same := [run for run in runs if run.key == candidate.key]:
            return same[0]
        known = examples([run.key.id for run in runs if run.kind == "model"])
        raise UserError(f"it has no run {candidate.key.id}. Name one with --against-run: {known}.")


def _is_a_folder(against: str, runs: list[Run]) -> bool:
    """A run's name wins over a folder of that name, which `./NAME` still reaches."""
    is_run = any(against == run.key.id or name_key(against) == name_key(run.key.model) for run in runs)
    is_path = against.startswith(("/", "./", "../"))
    return is_url(against) or is_path or (not is_run and os.path.exists(against))


def _regression(args: argparse.Namespace, folder: Path, results: ResultTables) -> gates.RegressionGate:
    candidate = find_run(results.runs, args.candidate)
    options = args.margin, args.latency_margin, args.strictness, args.new_thresholds
    if not (args.against_run or _is_a_folder(args.against, results.runs)):
        return gates.regression_gate(results, candidate, find_run(results.runs, args.against), *options)
    earlier = load_judged(other := find_results(args.against), ONLY_TO_SHOW)
    new = Side(hide_secrets(args.results), folder, results, candidate)
    old = Side(hide_secrets(args.against), other, earlier, _other_run(args, earlier.runs, candidate))
    return gates.gate_across(new, old, *options)


def main(args: argparse.Namespace) -> None:
    if (args.candidate is None) != (args.against is None) or (args.against_run and not args.against):
        raise UserError("give --candidate and --against together, or neither.")
    results = load_current(folder := find_results(args.results), ONLY_TO_SHOW)
    gate: gates.RequirementsGate | gates.RegressionGate
    if args.candidate is None:
        gate = gates.requirements_gate(results, args.strictness)
        text = requirements_markdown(gate, results)
    else:
        gate = _regression(args, folder, results)
        text = regression_markdown(gate)
    print_outcome(
        msgspec.json.format(msgspec.json.encode(gate)).decode() if args.json else text.rstrip(), not gate.passes
    )
