"""`detbench score`."""

import argparse
import gc
import json
import sys
from functools import partial

from msgspec.structs import asdict

from detbench.api.truth import labelled
from detbench.base.errors import UserError
from detbench.data.labels.skeleton import read_sigmas
from detbench.scoring.predictions.file_matching import Judging, by_name
from detbench.scoring.predictions.form import Form
from detbench.scoring.predictions.score_files import Scores, score_files
from detbench.storage.documents import encoding_named


def _print_json(scores: Scores) -> None:
    models = [{"name": model.name} | asdict(model) for model in scores.models]  # the name comes first
    print(json.dumps({"models": models, "pairs": list(map(asdict, scores.pairs))}, indent=2))


def main(args: argparse.Namespace) -> None:
    gc.disable()  # reading makes a tuple for every box, and no cycles
    try:
        judging = Judging(args.task, read_sigmas(args.keypoint_sigmas), args.max_detections, args.engine, args.ties)
    except ValueError as error:
        raise UserError(f"--keypoint-sigmas: {error}") from None
    options = {"resamples": args.resamples, "seed": args.seed, "judging": judging}
    form = Form(args.box_format, args.first_class_id, args.class_names, dict(args.classes))
    read_labels = partial(labelled, args.truth, judging, None, args.split, encoding_named(args.encoding))
    scores = score_files(read_labels, by_name(args.detections), **options, form=form, caller="command")
    for model in scores.models:
        for warning in model.warnings:
            print(f"warning: {model.name}: {warning}", file=sys.stderr)
    if args.json:
        _print_json(scores)
    else:
        from detbench.report.text.scores import scores_text  # Rich would add a twentieth to the time of --json

        print(scores_text(scores, args.task), end="")
