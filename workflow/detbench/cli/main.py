"""Parses the command line. Each command's module is imported only when it runs, to keep start-up short."""

import argparse
import importlib
import io
import re
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path

import detbench
from detbench.base.limits import MAX_RESAMPLES
from detbench.base.processes.exits import discard_output, skip_last_collections, stopping_on_error
from detbench.base.processes.interrupts import INTERRUPT_STATUS
from detbench.base.telemetry import turn_telemetry_off
from detbench.cli.account import complete_account
from detbench.cli.examples import an_example_of_each, examples_of
from detbench.config.builtin import DEFAULT_CONFIG
from detbench.geometry.tasks import TASKS
from detbench.scoring.predictions.form import BOX_FORMATS

TO_SNAKEMAKE = "Arguments after -- go to Snakemake, as do stages: datasets, artifacts, predictions, timings or scores."
EXITS = "Exits with 0 on a pass, 1 on a fail or an unsure, and 2 on bad input."


class _Version(argparse.Action):
    """argparse's own would look the version up for every command."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(f"detbench {detbench.__version__}")
        parser.exit()


def _whole_number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"give a whole number from {least} to {most}, not {text}")
        return int(text)

    return parse


def _hundredths(text: str) -> float:
    if not (re.fullmatch(r"\d*\.?\d+%?", text) and float(text.rstrip("%")) <= 100):
        raise argparse.ArgumentTypeError(f"give a number from 0 to 100, not {text}")
    return float(text.rstrip("%")) / 100


def _renaming(text: str) -> tuple[str, str]:
    old, _, new = map(str.strip, text.partition("="))
    if not (old and new):
        raise argparse.ArgumentTypeError(f"give OLD=NEW, as in people=person, not {text}")
    return old, new


def _add_form_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--box-format",
        choices=BOX_FORMATS,
        metavar="FORMAT",
        help="xywh, xyxy, cxcywh, yxyx or yxhw, with _norm for 0-1 fractions; default: xywh, cxcywh_norm for a folder",
    )
    parser.add_argument("--first-class-id", type=int, metavar="N", help="where the ids count the classes in order")
    parser.add_argument(
        "--class-names",
        type=lambda text: [name.strip() for name in text.split(",")],
        metavar="A,B,...",
        help="the model's classes in order",
    )
    parser.add_argument(
        "--classes",
        type=_renaming,
        action="append",
        default=[],
        metavar="OLD=NEW",
        help="renames a class of the detections; may be repeated",
    )


def _add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoding", default="utf-8", metavar="NAME", help="of its text files, such as gbk; default: utf-8"
    )


def _add_split(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--split", metavar="NAME", help="train, val, test or all; default: test, else val, else all")


def _add_results(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", nargs="?", default=".", metavar="RESULTS", help="a run's folder, or its results/")


def _add_directory(parser: argparse.ArgumentParser, required: bool = False) -> None:
    parser.add_argument(
        "-d",
        "--directory",
        type=Path,
        default=Path(),
        required=required,
        metavar="DIR",
        help="results go to DIR/results",
    )


def _add_launch_options(parser: argparse.ArgumentParser) -> None:
    _add_directory(parser)
    parser.add_argument(
        "--data-dir",
        type=Path,
        metavar="DIR",
        help="for downloads (default: $DETBENCH_DATA, else your cache)",
    )
    parser.add_argument(
        "-c",
        "--cores",
        type=lambda text: None if text == "all" else _whole_number(1, 65536)(text),
        metavar="N",
        help="default: all",
    )
    parser.add_argument("--profile", metavar="NAME", help="local, slurm, or any Snakemake profile")
    parser.add_argument("--retime", action="store_true", help="time every run again, and keep its accuracy")
    parser.add_argument("-n", "--dry-run", action="store_true", help="list the jobs, and run none")
    parser.add_argument("-v", "--verbose", action="store_true", help="show Snakemake's own lines too")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="detbench",
        description="Benchmark object detectors end to end.",
        epilog=an_example_of_each(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version, and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str, remark: str = "") -> argparse.ArgumentParser:
        epilog = f"{textwrap.fill(remark, 79)}\n\n{examples_of(name)}".lstrip()
        added = commands.add_parser(
            name,
            help=summary,
            description=textwrap.fill(summary, 79),
            epilog=epilog,
            formatter_class=parser.formatter_class,
        )
        added.set_defaults(module=module)
        return added

    val = command("val", "val", "score and time one model on one dataset, with no config; it writes nothing")
    val.add_argument("model", metavar="MODEL", help="an exported file, a checkpoint or a URL")
    val.add_argument("dataset", metavar="DATASET", help="an export; or images or a video, for the timing alone")
    _add_split(val)
    val.add_argument("--task", choices=TASKS, help="default: what both the model and the labels have")
    val.add_argument("--image-size", type=_whole_number(32, 8192), metavar="N", help="default: the model's own")
    val.add_argument("--hardware", metavar="NAME", help="local, which is the CPU, or cuda; default: local")
    _add_encoding(val)
    val.add_argument("--json", action="store_true")

    run = command("run", "launch", "run a config file or a preset", TO_SNAKEMAKE)
    run.add_argument(
        "config",
        nargs="?",
        metavar="CONFIG | PRESET",
        help=f"a YAML file, demo, coco-quick or coco; default: {DEFAULT_CONFIG}",
    )
    _add_launch_options(run)

    benchmark = command(
        "benchmark",
        "launch",
        "run built-in models with no config file",
        "Each option takes one name or several.",
    )
    for option, default in (
        ("model", None),
        ("dataset", "coco_val2017"),
        ("hardware", "local"),
        ("format", "ONNX, at the precision of each model"),
        ("preprocessing", "uniform"),
    ):
        benchmark.add_argument(
            f"--{option}",
            nargs="+",
            action="extend",
            required=not default,
            help=default and f"default: {default}",
        )
    _add_launch_options(benchmark)

    merge = command("merge", "merge", "join the results of several machines")
    merge.add_argument("results", nargs="+", metavar="RESULTS")
    _add_directory(merge, required=True)

    check = command("check", "check", "does some run meet the requirements, or is one no worse than another?", EXITS)
    _add_results(check)
    check.add_argument("--candidate", metavar="RUN", help="a run id, or the name of a model that has one run")
    check.add_argument(
        "--against", metavar="RUN | RESULTS", help="the run that it would replace, or another results folder"
    )
    check.add_argument("--against-run", metavar="RUN", help="the run in that folder; default: the one of the same id")
    check.add_argument(
        "--margin",
        type=_hundredths,
        metavar="POINTS",
        help="the loss of mAP, AP or F1 to allow; default: 1, or a tenth of the mAP if that is less",
    )
    check.add_argument(
        "--latency-margin", type=_hundredths, default="10", metavar="PERCENT", help="likewise of time; default: 10"
    )
    check.add_argument(
        "--new-thresholds", action="store_true", help="the candidate's own thresholds are deployed with it"
    )
    strictness = check.add_mutually_exclusive_group()
    for name, meaning in (
        ("allow_unsure", "admit statistical doubt, but nothing that was not measured or measured far short"),
        ("strict", "a candidate's intervals must rule out every loss beyond the margin"),
    ):
        flag = f"--{name.replace('_', '-')}"
        strictness.add_argument(
            flag, dest="strictness", action="store_const", const=name, default="default", help=meaning
        )
    check.add_argument("--json", action="store_true")

    history = command("history", "history", "follow each model over several results folders, in time order")
    history.add_argument("results", nargs="+", metavar="RESULTS")
    history.add_argument("-o", "--output", type=Path, metavar="FILE", help="also write a page with charts")
    history.add_argument("--json", action="store_true")

    track = command("track", "track", "log the config, figures, verdict and report to MLflow, once")
    _add_results(track)
    track.add_argument("--mlflow", required=True, metavar="URI", help="such as sqlite:///mlflow.db, or a server")
    track.add_argument("--experiment", default="detbench", metavar="NAME", help="default: detbench")

    ship = command("ship", "ship", "write a run's artifact, recipe, thresholds, model card and a script that runs it")
    _add_results(ship)
    ship.add_argument("--run", metavar="RUN", help="a run id or a model's name; default: the recommended run")
    ship.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")

    report = command("report", "report", "write a copy of the report, to share")
    _add_results(report)
    report.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
    report.add_argument("--no-pictures", action="store_true", help="leave out every image of the dataset")

    score = command("score", "score", "score saved predictions, with intervals and paired differences")
    score.add_argument("truth", metavar="TRUTH", help="COCO annotations, plain or gzipped, or any dataset's export")
    score.add_argument(
        "detections", nargs="+", type=Path, metavar="DETECTIONS", help="COCO results, or a save_txt folder"
    )
    _add_split(score)
    _add_encoding(score)
    _add_form_options(score)
    score.add_argument(
        "--resamples",
        type=_whole_number(0, MAX_RESAMPLES),
        default=1000,
        metavar="N",
        help="default: 1000; 0 gives no intervals",
    )
    score.add_argument("--seed", type=_whole_number(0, 2**32 - 1), default=0, metavar="N")
    score.add_argument("--task", choices=TASKS, default="detect", help="boxes, masks, keypoints or rotated boxes")
    score.add_argument("--keypoint-sigmas", default=(), metavar="S,S,...", help="or one for all; default: COCO's")
    score.add_argument(
        "--max-detections", type=_whole_number(1, 10**6), metavar="N", help="default: 100; 20 for pose, none for obb"
    )
    score.add_argument("--engine", choices=["fast", "pycocotools"], default="fast")
    score.add_argument("--ties", choices=["row", "box"], default="row", help="the order of tied scores within an image")
    score.add_argument("--json", action="store_true")

    audit = command("audit", "audit", "look for leaks and label faults in a dataset's own split")
    audit.add_argument("dataset", metavar="DATASET", help="an export's folder, label file, archive or URL")
    audit.add_argument("--format", metavar="NAME", help="such as coco, yolo or cvat; default: detected from the files")
    audit.add_argument("--metadata", metavar="CSV", help="a row for each image")
    _add_encoding(audit)
    audit.add_argument(
        "--group-by",
        action="append",
        default=[],
        metavar="COLUMN",
        help="or a file-name pattern with brackets; may be repeated; default: what init would propose",
    )
    audit.add_argument("--scenes", action="store_true", help="also find groups from the pixels")
    audit.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="for the scenes' pictures and table; default: .",
    )
    audit.add_argument(
        "--fail-on-leak",
        action="store_true",
        help="exit with 1 if a held-out image shares a group, a scene or a near-duplicate with train",
    )
    audit.add_argument("--json", action="store_true")

    init = command("init", "init", "write a config for a dataset")
    init.add_argument("dataset", nargs="?", metavar="DATASET", help="a folder, label file, archive or URL (default: .)")
    _add_encoding(init)
    init.add_argument(
        "--model",
        action="extend",
        nargs="+",
        default=[],
        metavar="FILE",
        help="a model to add, whose recipe is found by trial on a few images",
    )
    init.add_argument(
        "--image-size", type=_whole_number(32, 8192), metavar="N", help="for the models whose files do not fix one"
    )
    init.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path(DEFAULT_CONFIG),
        metavar="FILE",
        help=f"default: {DEFAULT_CONFIG}",
    )

    clean = command("clean", "clean", "remove the jobs that the current config does not use")
    _add_directory(clean)
    clean.add_argument("--trained", action="store_true", help="also remove trained weights that it does not use")
    clean.add_argument("--boards", action="store_true", help="also remove detbench's folder from the run's boards")
    clean.add_argument("-n", "--dry-run", action="store_true", help="list them, and remove none")

    command("list", "listing", "name the built-in models, datasets, formats, hardware and corruptions")
    doctor = command("doctor", "doctor", "say what this machine can run, and what to install for the rest")
    doctor.add_argument("config", nargs="?", help="also try this config's boards, accelerators and servers")
    return parser


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name that the terminal cannot show must not end a run
    words = sys.argv[1:]
    cut = words.index("--") if "--" in words and words[0] in ("run", "benchmark") else len(words)
    args = build_parser().parse_args(words[:cut])
    args.snakemake = words[cut + 1 :]
    skip_last_collections()
    with stopping_on_error():
        try:
            turn_telemetry_off()
            complete_account()
            importlib.import_module(f"detbench.cli.{args.module}").main(args)
        except BrokenPipeError:
            discard_output()
        except KeyboardInterrupt:
            sys.exit(INTERRUPT_STATUS)
