"""Writes report.html and summary.txt from the result tables."""

import signal

from detbench.base.processes.interrupts import PASSED_ON, exit_at

if __name__ == "__main__":
    exit_at(signal.SIGINT, PASSED_ON)  # before the imports, which take a while

import argparse
from pathlib import Path

from detbench.base.processes.exits import skip_last_collections, stopping_on_error
from detbench.report.html.page import NOT_SHOWN, render
from detbench.report.text.terminal import summarise
from detbench.results.files import PAGE, SUMMARY, results_folder
from detbench.storage.files import replacing
from detbench.verdict.judge import load_judged


def write_report(folder: Path) -> None:
    results = load_judged(folder, NOT_SHOWN)
    texts = {PAGE: render(results, str(folder.absolute())), SUMMARY: summarise(results, folder / PAGE)}
    with results_folder(folder).writing(texts):
        for name, text in texts.items():
            with replacing(folder / name) as partial:
                partial.write_text(text, "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m detbench.report.report", description=__doc__)
    parser.add_argument("--results", type=Path, required=True, metavar="DIR")
    args = parser.parse_args()
    skip_last_collections()
    with stopping_on_error():
        write_report(args.results)


if __name__ == "__main__":
    main()
