"""`detbench history`."""

import argparse
import sys

import msgspec

from detbench.base.errors import UserError
from detbench.report.text.history import history_text
from detbench.storage.files import replacing
from detbench.verdict.history import history


def main(args: argparse.Namespace) -> None:
    runs = history(args.results)
    if path := args.output:
        from detbench.report.html.history import TITLE, history_page  # Plotly is slow to import

        if path.exists() and not (path.is_file() and TITLE.encode() in path.read_bytes()):
            raise UserError(
                f"{path} exists, and is not a detbench history. Give -o another file, such as history.html."
            )
        with replacing(path) as partial:
            partial.write_text(history_page(runs), "utf-8")
        print(f"Wrote {path}.", file=sys.stderr)
    print(
        msgspec.json.format(msgspec.json.encode({"runs": runs})).decode() if args.json else history_text(runs).rstrip()
    )
