"""`detbench run` and `detbench benchmark`: launch Snakemake with the right flags."""

import argparse
import os
import signal
from pathlib import Path

import yaml

from detbench.base.errors import UserError
from detbench.base.processes.cpus import available_cpus
from detbench.base.processes.exits import skip_last_collections
from detbench.base.processes.interrupts import exit_at
from detbench.base.urls import as_typed
from detbench.config.builtin import DEFAULT_CONFIG, SNAKEFILE, WORKFLOW_ROOT
from detbench.config.load import config_file, load_config
from detbench.engine.job_folders import WORK
from detbench.engine.locks import claim_folder
from detbench.engine.snakemake import NO_STORAGE_PROVIDER, load_snakemake
from detbench.running.folder import RunFolder
from detbench.running.lifecycle import LAUNCHER_VARIABLE, RETIME_VARIABLE, end_on_signals, show_summary

PROFILES = WORKFLOW_ROOT / "profiles"


def _benchmark_config(args: argparse.Namespace) -> dict[str, dict[str, list[str]]]:
    lists = {
        "models": args.model,
        "datasets": args.dataset or ["coco_val2017"],
        "hardware": args.hardware,
        "formats": args.format,
        "preprocessing": args.preprocessing,
    }
    return {
        "benchmark": {
            key: [name for word in words for name in word.split(",")] for key, words in lists.items() if words
        }
    }


def _config_here() -> Path:
    if not Path(DEFAULT_CONFIG).is_file():
        raise UserError(
            f"there is no {DEFAULT_CONFIG} here. Name a config file, write one with `detbench init`, "
            "or try `detbench run demo`."
        )
    return config_file(DEFAULT_CONFIG)


def _snakemake_arguments(args: argparse.Namespace, config: Path, directory: Path) -> list[str]:
    words = [
        "--configfile",
        str(config),
        "--snakefile",
        SNAKEFILE,
        "--directory",
        str(directory),
    ]
    words += ["--workflow-profile", str(PROFILES / "default")]
    if args.profile:
        bundled = PROFILES / args.profile
        words += [
            "--profile",
            str(bundled) if bundled.is_dir() and not Path(args.profile).exists() else args.profile,
        ]
    if args.cores or args.profile in (None, "local"):
        words += ["--cores", str(args.cores or available_cpus())]
    if args.dry_run:
        words += ["--dry-run"]
    return words + args.snakemake


def main(args: argparse.Namespace) -> None:
    if any(word.startswith("--default-storage-provider") for word in args.snakemake):  # even with no plug-in for it
        raise UserError(NO_STORAGE_PROVIDER)
    directory = args.directory.resolve()
    if args.data_dir:
        os.environ["DETBENCH_DATA"] = str(args.data_dir.absolute())
    os.environ[LAUNCHER_VARIABLE] = as_typed("detbench", os.getcwd())
    if args.retime:
        os.environ[RETIME_VARIABLE] = "1"
    is_dry = args.dry_run or bool({"-n", "--dry-run", "--dryrun"} & set(args.snakemake))
    if args.command == "run":
        config = config_file(args.config) if args.config else _config_here()
        loaded = load_config([config])
    else:
        loaded = load_config([], _benchmark_config(args))
    RunFolder(directory, loaded).claim()
    if not is_dry:
        claim_folder(directory)
    if args.command == "benchmark":
        config = directory / WORK / ".benchmark.yaml"
        config.write_text(yaml.safe_dump(_benchmark_config(args)))

    is_verbose = args.verbose or is_dry or any(word.startswith("-") for word in args.snakemake)
    skip_last_collections()
    # In this process, so that killing detbench kills the run, and frees the folder with it.
    run_snakemake = load_snakemake(is_verbose)
    end_on_signals()
    try:
        run_snakemake(_snakemake_arguments(args, config, directory))
    except SystemExit as ending:
        # Snakemake calls no hook when it has nothing to do.
        if not (ending.code or is_dry or args.snakemake):
            show_summary((directory / "results").resolve())
        raise
    finally:
        exit_at(signal.SIGINT, signal.SIGTERM)
