"""The `group_by` that an export suggests, by a CSV file beside its images or by their names."""

from dataclasses import dataclass
from pathlib import Path

from detbench.base.errors import UserError
from detbench.data.metadata import Metadata, read_metadata
from detbench.data.readers.layout import Survey
from detbench.data.splitting.name_patterns import suggest_group_rule
from detbench.data.steps import GroupRule
from detbench.storage.folders import children

GROUP_WORDS = ("clip", "video", "sequence", "part", "patient", "subject", "scene", "session", "site", "group")


@dataclass(frozen=True)
class MetadataFile:
    """`full_columns` have a value for every image."""

    path: Path
    full_columns: Metadata

    @classmethod
    def read(cls, path: Path, files: list[str]) -> "MetadataFile":
        return cls(path, {name: values for name, values in read_metadata(path, files).items() if all(values)})


def find_metadata(export: Path, found: Survey) -> tuple[MetadataFile | None, list[str]]:
    """The first CSV file that describes the images, and why those before it do not."""
    files, label_files, refused = [entry.file for entry in found.images], set(found.label_files), list[str]()
    for path in children(export) if export.is_dir() else []:
        if path.suffix.lower() == ".csv" and path not in label_files:
            try:
                return MetadataFile.read(path, files), refused
            except UserError as error:
                refused.append(str(error))
    return None, refused


def propose_groups(files: list[str], metadata: MetadataFile | None) -> GroupRule | None:
    columns = metadata.full_columns if metadata else {}
    column = next((column for word in GROUP_WORDS for column in columns if word in column.split()), None)
    return GroupRule(column=column) if column else suggest_group_rule(files)
