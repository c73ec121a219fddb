"""`detbench init`: look at a dataset, try the given models on it, and write a config that runs as it is."""

import argparse
import shlex
import sys
from pathlib import Path

from detbench.autodetect.config_file import propose, require_extras_to_try
from detbench.autodetect.dataset_entry import dataset_entry
from detbench.base.errors import UserError
from detbench.models.card import ModelSpec
from detbench.models.families import suffix_of
from detbench.models.sources.hub import SCHEME
from detbench.runtimes.formats import (
    file_in_folder,
    file_runtime,
)
from detbench.storage.documents import encoding_named


def _is_model(word: str) -> bool:
    spec = ModelSpec(weights=file_in_folder(word))
    is_hugging_face = word.startswith(SCHEME) or Path(word, "config.json").exists()
    return is_hugging_face or bool(file_runtime(spec)) or suffix_of(spec) in ("pt", "pth", "torchscript")


def main(args: argparse.Namespace) -> None:
    if args.output.exists():
        raise UserError(f"{args.output} exists. Remove it, or choose another name with -o.")
    base = args.output.absolute().parent
    location, files = args.dataset, args.model
    if location is None and len(files) > 1 and not _is_model(files[-1]):  # `--model` takes every word after it
        *files, location = files
    require_extras_to_try(files)
    dataset = dataset_entry(location or ".", base, bool(files), encoding_named(args.encoding))
    proposal = propose(dataset, files, base, args.image_size)
    for line in [*(f"{name}: {model.summary}" for name, model in proposal.models.items()), *proposal.notes]:
        print(line)
    for warning in [*proposal.faults, *proposal.warnings]:
        print(warning, file=sys.stderr)
    args.output.write_text(proposal.text, "utf-8")
    advice = "Read it" if proposal.models else "Add your models to it"
    print(f"Wrote {args.output}. {advice}, then: detbench run {shlex.quote(str(args.output))}")
