"""The jobs that bring a dataset in."""

import contextlib

import msgspec
from msgspec.structs import replace

from detbench.base.digests import value_sha256
from detbench.base.errors import UserError
from detbench.base.urls import is_url
from detbench.config import builtin
from detbench.config.schema import Dataset, Protocol
from detbench.data import steps
from detbench.data.labels.skeleton import Skeleton
from detbench.data.readers import READERS, format_of
from detbench.data.readers.unread_files import find_unread_files
from detbench.data.sources.locations import (
    coco_val2017,
    data_dir,
    local_archives,
    needs_fetching,
    split_source,
    without_keys,
)
from detbench.data.sources.source_files import SourceFiles
from detbench.data.splitting.folds import FOLD_NAMES, equal_folds
from detbench.data.splitting.split_memory import assignment_file, exports_file
from detbench.data.steps import Source, SplitBasis
from detbench.engine.jobs import Allocation
from detbench.plan.embeddings import ProductionPlanner, plan_scenes
from detbench.plan.image_lists import Shards
from detbench.plan.jobs import PlanJobs
from detbench.plan.prepared import PreparedDataset
from detbench.results.inputs import DatasetInput

DECODING_THREADS = 4
SHAPE_KEYS = ("task", "keypoint_names", "keypoint_flips", "keypoint_sigmas")
DEFAULT_FRACTIONS = {"train": 0.7, "val": 0.1, "test": 0.2}


def split_basis(spec: Dataset, seed: int) -> SplitBasis:
    keys = {"split", "group_by", "stratify", "near_duplicate_similarity"}
    folds = {"split": equal_folds(spec.folds)} if spec.folds else {}
    return msgspec.convert(spec.model_dump(include=keys) | folds | {"seed": seed}, SplitBasis)


class DatasetPlanner:
    """The user's files are looked at once, when it is made."""

    needs_boxes = True

    def __init__(self, jobs: PlanJobs, shards: Shards, name: str, spec: Dataset, protocol: Protocol) -> None:
        self._jobs, self._shards, self._protocol, self.name, self.spec = jobs, shards, protocol, name, spec
        self.basis = split_basis(spec, protocol.seed)
        self.is_built_in = name in builtin.DATASETS and not (spec.path or spec.annotations)
        self.is_generated = self.is_built_in and name == "factory"
        self._source = self._own_source()
        pixel_source = replace(self._source, metadata=None)
        self._fetched, self._files = self._fetch(self._source), (files := SourceFiles(self._source, jobs.hashes))
        self._readers = tuple(map(READERS.module_of, [format_of(self._source)] if files.found else READERS))
        self._unread_files = None
        with contextlib.suppress(UserError, OSError):  # the job reports it, without stopping other datasets
            self._unread_files = files.found and find_unread_files(self._source, files.found)
        self._size, pixels = len(files.used(spec.limit, protocol.seed)), files.images(spec.limit, protocol.seed)
        self._checked = jobs.add(
            steps.CHECK_IMAGES,
            name,
            steps.CheckSettings(pixel_source, spec.limit, protocol.seed, given=spec.split == "given"),
            {"fetched": self._fetch(pixel_source)},
            reads=pixels,
            modules=self._readers,
            allocation=Allocation(threads=DECODING_THREADS),
            size=self._size,
        )
        # Either of these tells a dataset under a new name: the same place, or the same images.
        where = value_sha256([pixel_source.locations, self.is_built_in and name])
        traits = [where, pixels] if pixels != jobs.hashes.of_all([]) else [where]
        self.marks = [value_sha256([trait, spec.limit, self.basis])[:16] for trait in traits]
        self.scenes = plan_scenes(jobs, name, self._checked, self._size) if spec.finds_scenes else None
        self.data = self._as_configured()
        self.production = ProductionPlanner.of(jobs, self.data, spec, protocol.seed)
        self.calibration = self._side_folder("calibration", spec.calibration, "images")
        self.edge_cases = self._side_folder("edge_cases", spec.edge_cases, None)
        self.leakage_splits = self._leakage_splits()

    def as_input(self) -> DatasetInput | None:
        """Where its files are plain ones on this machine."""
        limit, seed = self.spec.limit, self._protocol.seed
        sha256 = self._files.content(limit, seed)
        return DatasetInput(replace(self._source, metadata=None), limit, seed, sha256) if sha256 else None

    def _own_source(self) -> Source:
        keys = set(Source.__struct_fields__)
        source = without_keys(msgspec.convert(self.spec.model_dump(include=keys, exclude_none=True), Source))
        if self.is_built_in and self.name == "coco_val2017":
            official = coco_val2017(data_dir(), source.task)
            return replace(source, format=official.format, sha256=source.sha256 | official.sha256, **official.locations)
        return source

    def _fetch(self, source: Source) -> str | None:
        if self.is_generated:
            settings = steps.GenerateSettings(builtin.FACTORY_PARTS, self._protocol.seed)
            return self._jobs.add(steps.GENERATE, self.name, settings)
        remote = {key: location for key, location in source.locations.items() if needs_fetching(location)}
        if not remote:
            return None
        urls = [(split_source(url)[0], source.sha256.get(key)) for key, url in remote.items() if is_url(url)]
        return self._jobs.add(
            steps.FETCH,
            self.name,
            steps.FetchSettings(replace(Source(sha256=source.sha256), **remote), str(data_dir())),
            reads=self._jobs.hashes.of_all(local_archives(source)),
            holds=lambda _: all(self._jobs.downloads.is_current(*pair) for pair in urls),
        )

    def _prepare(self, basis: SplitBasis, memory: str | None = None, by_frame: bool = False) -> PreparedDataset:
        name = f"{self.name} (split by frame)" if by_frame else self.name
        spec = self.spec
        settings = steps.PrepareSettings(
            source=self._source,
            basis=basis,
            classes=spec.classes,
            score_classes=spec.score_classes,
            memory=memory,
            by_frame=by_frame,
            needs_boxes=self.needs_boxes and spec.format != "images",
            score_split=spec.score_split,
            where=spec.where,
            ignore_classes=spec.ignore_classes,
            as_pycocotools=self.name == "coco_val2017",
            skeleton=Skeleton(spec.keypoint_names, spec.keypoint_flips, spec.keypoint_sigmas),
        )
        folder = self._jobs.add(
            steps.PREPARE_DATASET,
            name,
            settings,
            {"images": self._checked, "fetched": self._fetched, "scenes": self.scenes},
            depends_on=self._unread_files,
            reads=self._files.labels(basis.split_file),
            modules=self._readers,
            size=self._size,
        )
        folds = sum(split in FOLD_NAMES for split in basis.fractions or ())
        return PreparedDataset(self._jobs, self._shards, self._protocol, name, folder, folds, self._source.task)

    def _as_configured(self) -> PreparedDataset:
        return self._prepare(self.basis, str(assignment_file(self.name, self.basis)) if self.basis.fractions else None)

    def _side_folder(self, key: str, path: str | None, format: str | None) -> PreparedDataset | None:
        if not path:
            return None
        shared = self.spec.model_dump(include={"pixel_range", "encoding", *(() if format else SHAPE_KEYS)})
        spec = Dataset(path=path).model_copy(update=shared | {"format": format})
        return _SideFolder(self._jobs, self._shards, f"{self.name} {key}", spec, self._protocol).data

    def _leakage_splits(self) -> tuple[PreparedDataset, PreparedDataset] | None:
        """A split by frame and a split by group, where the leakage gap is to be measured."""
        own = self.basis.fractions if "train" in (self.basis.fractions or ()) else None
        if self.spec.leakage is False or self.spec.score_split == "train" or not (own or self.spec.leakage):
            return None
        basis = replace(self.basis, split=own or DEFAULT_FRACTIONS)
        return self._prepare(basis, by_frame=True), self.data if own else self._prepare(basis)

    def export(self) -> str | None:
        """It links to the images, so it hangs on where they lie as well as on what they are."""
        if not self.spec.split:
            return None
        return self._jobs.add(
            steps.EXPORT_SPLIT,
            self.name,
            steps.ExportSplitSettings(str(exports_file(self.name)), self.basis),
            {"dataset": self.data.whole},
            depends_on=self.data.folder,
            size=self.data.size,
        )

    @property
    def may_have_train(self) -> bool:
        shares = None if self.spec.folds else self.basis.fractions
        return "train" in shares if shares else bool(self.spec.split)


class _SideFolder(DatasetPlanner):
    """The folder under `calibration` or `edge_cases`, as a small dataset of its own."""

    needs_boxes = False
