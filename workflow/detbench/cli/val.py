"""`detbench val`."""

import argparse

import msgspec

from detbench.report.text.validation import validation_text
from detbench.running.single_run import Request, validate
from detbench.storage.documents import encoding_named


def main(args: argparse.Namespace) -> None:
    options = args.split, args.task, args.image_size, args.hardware, encoding_named(args.encoding)
    found = validate(Request(args.model, args.dataset, *options))
    print(msgspec.json.format(msgspec.json.encode(found)).decode() if args.json else validation_text(found).rstrip())
