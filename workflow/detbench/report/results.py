"""The files of a results folder."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from detbench.base.digests import value_sha256
from detbench.report.run_key import RunKey
from detbench.report.tables import TABLES
from detbench.storage.ownership import OwnedFolder

SUMMARY, PAGE = "summary.txt", "report.html"
SPLITS_FOLDER, SCENES_FOLDER = "splits", "scenes"
LONGEST_NAME = 232
TABLE_FILES = (*(f"{name}.parquet" for name in TABLES), "comparison.csv", "comparison.md")
RESULT_FILES = (*TABLE_FILES, PAGE, SUMMARY)
# What only detbench writes into each file, for folders that have no marker.
SIGNATURES = {
    **dict.fromkeys(TABLE_FILES, b"detbench.format_version"),
    "comparison.csv": b"run_id,dataset,split,model,preprocessing,format,hardware,",
    "comparison.md": b"# Comparison\n\nmAP@50-95 in points. ",
    PAGE: b"<title>detbench report</title>",
    SUMMARY: b" margin is over the best baseline",
}


def _short(name: str) -> str:
    """Quoting makes a name in another alphabet up to 12 times as long, which a file's name may not be."""
    return name if len(name) <= LONGEST_NAME else f"{name[:100]}-{value_sha256(name)[:16]}"


def _file_name(dataset: str) -> str:
    return _short(quote(dataset, safe=" ").replace("..", "%2E%2E"))


def split_link(dataset: str) -> str:
    return f"{SPLITS_FOLDER}/{_file_name(dataset)}"


def scene_table(dataset: str) -> str:
    return f"{SCENES_FOLDER}/{_file_name(dataset)}.csv"


def split_table(dataset: str) -> str:
    return f"{split_link(dataset)}.csv"


def labels_file(dataset: str) -> str:
    return f"labels/{_file_name(dataset)}.json"


def detections_file(key: RunKey) -> str:
    """The run's id, with no part that would name another folder."""
    parts = (_short(part) if part.strip(".") else part.replace(".", "%2E") for part in key.id.split("/"))
    return f"detections/{'/'.join(parts)}.json"


def _unmarked_results(folder: Path) -> Iterator[str]:
    for name, signature in SIGNATURES.items():
        if (folder / name).is_file() and signature in (folder / name).read_bytes():
            yield name
    for path in folder.glob(f"{SPLITS_FOLDER}/*"):
        if path.is_symlink() and "export_split" in path.readlink().parts:
            yield f"{SPLITS_FOLDER}/{path.name}"


def results_folder(path: Path) -> OwnedFolder:
    return OwnedFolder(path, _unmarked_results)
