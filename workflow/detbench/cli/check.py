"""`detbench check`."""

import argparse

import msgspec

from detbench.base.errors import UserError
from detbench.base.exits import print_outcome
from detbench.report import gates
from detbench.report.judging.regression import Margins
from detbench.report.reading import find_results
from detbench.report.run_names import find_run
from detbench.report.store import load_judged

NOT_NEEDED = (
    *("timing_samples", "pictures", "splits", "confusion", "errors", "worst_images", "edge_cases"),
    *("gallery", "label_errors", "objects", "low_score_objects"),
)


def main(args: argparse.Namespace) -> None:
    if (args.candidate is None) != (args.against is None):
        raise UserError("give --candidate and --against together, or neither.")
    results = load_judged(find_results(args.results), NOT_NEEDED)
    gate: gates.RequirementsGate | gates.RegressionGate
    if args.candidate is None:
        gate = gates.requirements_gate(results)
        text = gates.requirements_markdown(gate, results)
    else:
        candidate, against = (find_run(results.runs, name) for name in (args.candidate, args.against))
        gate = gates.regression_gate(results, candidate, against, Margins(args.margin, args.latency_margin))
        text = gates.regression_markdown(gate)
    has_failed = gate.verdict == "fail" or (args.strict and gate.verdict == "unsure")
    print_outcome(msgspec.json.format(msgspec.json.encode(gate)).decode() if args.json else text.rstrip(), has_failed)
