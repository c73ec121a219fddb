"""`detbench merge`."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from detbench.base.urls import as_typed
from detbench.report.report import write_report
from detbench.report.text.markdown import write_markdown
from detbench.results.files import SUMMARY
from detbench.results.merge import merged_tables
from detbench.verdict.judge import judge


def merge(paths: Sequence[Path | str], directory: Path, command: str) -> Path:
    merged, folder = merged_tables(paths, directory, command), (directory / "results").resolve()
    judge(merged, merged.about)
    merged.save(folder)
    write_markdown(folder, merged)
    write_report(folder)
    return folder


def main(args: argparse.Namespace) -> None:
    folder = merge(args.results, args.directory, as_typed("detbench", os.getcwd()))
    print((folder / SUMMARY).read_text("utf-8"), end="")
