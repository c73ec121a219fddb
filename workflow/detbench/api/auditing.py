"""`detbench.audit`: the leaks and label faults of a dataset's own split."""

import itertools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from pydantic import ValidationError

from detbench.api.truth import in_users_process
from detbench.base.errors import UserError, suggest
from detbench.base.extras import require_extras
from detbench.config.schema import GroupKey, group_key
from detbench.data.images.rows import ImageRow
from detbench.data.readers import READERS, survey
from detbench.data.sources.fetch import fetch_all
from detbench.data.sources.locations import data_dir
from detbench.data.steps import Audit, CheckSettings, GroupRule, PrepareSettings, Scenes, Source, SplitBasis
from detbench.storage.documents import UTF_8, encoding_named

if TYPE_CHECKING:
    from detbench.data.dataset import Dataset

Location = str | os.PathLike[str]


def _group_rule(text: str) -> GroupRule:
    try:
        return GroupRule(**GroupKey.model_validate(group_key(text)).model_dump())
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise UserError(f"cannot group by `{text}`: {reason}") from None


def _free_name(path: Path) -> Path:
    """An earlier table may have been edited."""
    names = (path.with_stem(path.stem + (f"-{number}" if number > 1 else "")) for number in itertools.count(1))
    return next(name for name in names if not (name.exists() or name.with_suffix(".html").exists()))


def _write_scenes(data: "Dataset", scenes: Scenes, folder: Path) -> list[str]:
    """Notes on where they are."""
    from detbench.report.html.page import scene_page
    from detbench.results.pictures.scenes import write_scene_table

    table = _free_name(folder / "scenes.csv")
    write_scene_table(table, data, scenes)
    table.with_suffix(".html").write_text(scene_page(data, scenes, table.name), "utf-8")
    return [f"The scenes' pictures are in {table.with_suffix('.html')}, and {table} has them as metadata to edit."]


def _find_scenes(images: list[ImageRow]) -> Scenes:
    from detbench.scenes.embed import embed
    from detbench.scenes.find_scenes import find_scenes
    from detbench.scenes.store import stacked

    return find_scenes(images, stacked(embed(images, data_dir()), images))


def _proposed(source: Source) -> tuple[Source, list[GroupRule], list[str]]:
    """The source with the metadata of the groups that `detbench init` would propose, their rule, and notes."""
    from detbench.autodetect.groups import MetadataFile, find_metadata, propose_groups

    found = survey(source)
    files, splits = [entry.file for entry in found.images], {entry.given_split for entry in found.images}
    if "train" not in splits or splits.isdisjoint(("val", "test")):
        return source, [], []
    if source.metadata:
        metadata: MetadataFile | None = MetadataFile.read(Path(source.metadata), files, source.encoding)
        refused: list[str] = []
    else:
        metadata, refused = find_metadata(Path(source.path or ""), found, source.encoding)
    notes = [f"Not used for groups: {reason}" for reason in refused]
    if not (rule := propose_groups(files, metadata)):
        return source, [], notes
    if rule.column and metadata:
        source = msgspec.structs.replace(source, metadata=str(metadata.path))
        origin = f"the column `{rule.column}` of {metadata.path.name}"
    else:
        cut = f", in windows of {rule.window}" if rule.window else f", in blocks of {rule.block}" if rule.block else ""
        origin = f"the file names, by the pattern `{rule.pattern}`{cut}"
    return source, [rule], [*notes, f"The groups come from {origin}. To check others, give --group-by."]


def _audit(source: Source, rules: list[GroupRule], finds_scenes: bool, output: Path | None) -> Audit:
    from detbench.data.images.check_images import index_images
    from detbench.data.images.depth import as_setting
    from detbench.data.prepare_dataset import prepare

    local = msgspec.structs.replace(source, **fetch_all(source, data_dir()))
    index = index_images(CheckSettings(local, given=True), finds_range=True)
    local, rules, notes = (local, rules, []) if rules else _proposed(local)
    scenes = _find_scenes(index.rows) if finds_scenes else None
    data = prepare(index, PrepareSettings(local, SplitBasis(split="given", group_by=rules)), scenes)
    if data.pixel_range:
        notes.append(f"Images deeper than 8 bits were read with `{as_setting(data.pixel_range)}`.")
    notes += _write_scenes(data, scenes, output) if scenes and output else []
    return msgspec.structs.replace(data.info.audit, notes=[*data.info.audit.notes, *notes])


def audit(
    dataset: Location,
    *,
    format: str | None = None,
    metadata: Location | None = None,
    group_by: str | Iterable[str] = (),
    scenes: bool = False,
    output: Location | None = None,
    encoding: str = UTF_8,
) -> Audit:
    """Look for leaks and label faults in a dataset's own split, as `detbench audit` does.

    `dataset` is an export's folder, archive or URL. `format` names its reader, and is by default told from the
    files. `group_by` gives what must not cross splits: columns of the CSV file `metadata`, or file-name patterns
    with brackets; by default, what `detbench init` would propose. `scenes` also finds groups from the pixels, and
    writes them to the folder `output` if one is given. `encoding` is that of its text files. Bad input
    raises `UserError`.

    Example:
        found = detbench.audit("traffic", metadata="traffic/groups.csv", group_by="clip")
        print(f"{found.held_out_sharing_group} of {found.held_out} held-out images share a clip with train")
        for pair in found.pairs:
            print(pair.file, pair.other_file, pair.similarity)
    """
    if format is not None and format not in READERS:
        raise UserError(f"there is no dataset format `{format}`. {suggest(format, READERS)}")
    rules = [_group_rule(text) for text in ([group_by] if isinstance(group_by, str) else group_by)]
    require_extras([("scenes", "scenes")] if scenes else [])
    with in_users_process():
        from detbench.autodetect.export import located

        table = located(metadata) if metadata else None
        source = Source(format=format, path=located(dataset), metadata=table, encoding=encoding_named(encoding))
        return _audit(source, rules, scenes, Path(output) if output else None)
