"""`detbench report`."""

import argparse

from detbench.base.errors import UserError
from detbench.base.urls import hide_secrets, is_bucket
from detbench.report.html.page import NOT_SHOWN, render
from detbench.results.files import PAGE
from detbench.results.reading import find_results
from detbench.storage.files import replacing
from detbench.verdict.judge import load_judged

TITLE = b"detbench report</title>"


def main(args: argparse.Namespace) -> None:
    folder, path = find_results(args.results), args.output
    if path.resolve() == (folder / PAGE).resolve():
        raise UserError(f"{path} is the run's own report, which `detbench run` keeps up to date. Give -o another file.")
    if path.exists() and not (path.is_file() and TITLE in path.read_bytes()):
        raise UserError(f"{path} exists, and is not a detbench report. Give -o another file, such as shared.html.")
    results = load_judged(folder, NOT_SHOWN)
    if args.no_pictures:
        results.pictures, results.gallery = [], []
    place = hide_secrets(args.results) if is_bucket(str(args.results)) else str(folder.absolute())
    with replacing(path) as partial:
        partial.write_text(render(results, place), "utf-8")
    print(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB).")
