"""The jobs that bring a dataset in."""

from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from detbench.base.digests import value_sha256
from detbench.base.errors import UserError
from detbench.base.urls import is_url
from detbench.config import builtin
from detbench.config.schema import Dataset, Protocol
from detbench.data import steps
from detbench.data.folds import FOLD_NAMES, equal_folds
from detbench.data.images.selection import select_images
from detbench.data.leftovers import find_leftovers
from detbench.data.readers import READERS, format_of, survey
from detbench.data.sources.locations import coco_val2017, data_dir, needs_fetching, split_source, without_keys
from detbench.data.splitting.split_memory import deal_file, exports_file
from detbench.data.steps import SOURCE_KEYS, Source, SplitBasis
from detbench.plan.embeddings import ProductionPlanner, plan_scenes
from detbench.plan.image_lists import Shards
from detbench.plan.jobs import Jobs, Placement
from detbench.plan.prepared import PreparedDataset

DECODING_THREADS = 4
DEFAULT_FRACTIONS = {"train": 0.7, "val": 0.1, "test": 0.2}


def split_basis(spec: Dataset, seed: int) -> SplitBasis:
    keys = {"split", "group_by", "stratify", "near_duplicate_similarity"}
    folds = {"split": equal_folds(spec.folds)} if spec.folds else {}
    return msgspec.convert(spec.model_dump(include=keys) | folds | {"seed": seed}, SplitBasis)


@dataclass(frozen=True)
class _Fingerprints:
    """What the images depend on, what the labels depend on, and the readers that may be loaded."""

    pixels: str
    labels: str
    readers: tuple[str, ...]
    images: int = 0


class DatasetPlanner:
    """The user's files are looked at once, when it is made."""

    needs_boxes = True

    def __init__(self, jobs: Jobs, shards: Shards, name: str, spec: Dataset, protocol: Protocol) -> None:
        self._jobs, self._shards, self._protocol, self.name, self.spec = jobs, shards, protocol, name, spec
        self.basis = split_basis(spec, protocol.seed)
        self.is_built_in = name in builtin.DATASETS and not (spec.path or spec.annotations)
        self.is_generated = self.is_built_in and name == "factory"
        self._source = self._own_source()
        pixel_source = replace(self._source, metadata=None)
        self._fetched, self._files = self._fetch(self._source), self._fingerprints(pixel_source)
        self._checked = jobs.add(
            steps.CHECK_IMAGES,
            name,
            steps.CheckSettings(pixel_source, spec.limit, protocol.seed, given=spec.split == "given"),
            {"fetched": self._fetch(pixel_source)},
            depends_on=self._files.pixels,
            modules=self._files.readers,
            placement=Placement(threads=DECODING_THREADS),
            size=self._files.images,
        )
        # Either of these tells a dataset under a new name: the same place, or the same images.
        where = value_sha256([pixel_source.locations, self.is_built_in and name])
        traits = [where, self._files.pixels] if self._files.pixels != jobs.hashes.of_all([]) else [where]
        self.marks = [value_sha256([trait, spec.limit, self.basis])[:16] for trait in traits]
        self.scenes = plan_scenes(jobs, name, self._checked, self._files.images) if spec.finds_scenes else None
        self.data = self._as_configured()
        self.production = ProductionPlanner.of(jobs, self.data, spec, protocol.seed)
        self.calibration = self._side_folder("calibration", spec.calibration, "images")
        self.edge_cases = self._side_folder("edge_cases", spec.edge_cases, None)
        self.leakage_splits = self._leakage_splits()

    def _own_source(self) -> Source:
        source = without_keys(
            msgspec.convert(self.spec.model_dump(include={"format", "box_format", "sha256", *SOURCE_KEYS}), Source)
        )
        if self.is_built_in and self.name == "coco_val2017":
            official = coco_val2017(data_dir())
            return replace(source, format=official.format, sha256=source.sha256 | official.sha256, **official.locations)
        return source

    def _fetch(self, source: Source) -> str | None:
        if self.is_generated:
            settings = steps.GenerateSettings(builtin.FACTORY_PARTS, self._protocol.seed)
            return self._jobs.add(steps.GENERATE, self.name, settings)
        remote = {key: location for key, location in source.locations.items() if needs_fetching(location)}
        if not remote:
            return None
        archives = [split_source(location)[0] for location in remote.values() if not is_url(location)]
        return self._jobs.add(
            steps.FETCH,
            self.name,
            steps.FetchSettings(replace(Source(sha256=source.sha256), **remote), str(data_dir())),
            depends_on=self._jobs.hashes.of_all(archives),
        )

    def _fingerprints(self, source: Source) -> _Fingerprints:
        hashes, locations = self._jobs.hashes, source.locations.values()
        if not self.is_generated and not any(map(needs_fetching, locations)):
            try:
                found = survey(source)
                leftovers = find_leftovers(self._source, found)
            except (UserError, OSError):
                pass  # the job meets the same fault, and reports it without stopping other datasets
            else:
                used = select_images(found.images, self.spec.limit, self._protocol.seed)
                listed = [(entry.file, entry.source_id) for entry in found.images]
                return _Fingerprints(
                    value_sha256([(entry, hashes.of(entry.held_in or entry.path)) for entry in used]),
                    value_sha256([listed, hashes.of_all(found.label_files), leftovers]),
                    (READERS.module_of(format_of(source)),),
                    len(used),
                )
        local = hashes.of_all(location for location in locations if not needs_fetching(location))
        return _Fingerprints(local, local, tuple(map(READERS.module_of, READERS)))

    def _prepare(self, basis: SplitBasis, memory: str | None = None, by_frame: bool = False) -> PreparedDataset:
        name = f"{self.name} (split by frame)" if by_frame else self.name
        spec, tables = self.spec, filter(None, (self._source.metadata, basis.split_file))
        settings = steps.PrepareSettings(
            source=self._source,
            basis=basis,
            classes=spec.classes,
            score_classes=spec.score_classes,
            memory=memory,
            by_frame=by_frame,
            needs_boxes=self.needs_boxes,
            score_split=spec.score_split,
            where=spec.where,
            ignore_classes=spec.ignore_classes,
            as_pycocotools=self.name == "coco_val2017",
        )
        folder = self._jobs.add(
            steps.PREPARE_DATASET,
            name,
            settings,
            {"images": self._checked, "fetched": self._fetched, "scenes": self.scenes},
            depends_on=[self._files.labels, self._jobs.hashes.of_all(tables)],
            modules=self._files.readers,
            size=self._files.images,
        )
        folds = sum(split in FOLD_NAMES for split in basis.fractions or ())
        return PreparedDataset(self._jobs, self._shards, self._protocol, name, folder, folds)

    def _as_configured(self) -> PreparedDataset:
        return self._prepare(self.basis, str(deal_file(self.name, self.basis)) if self.basis.fractions else None)

    def _side_folder(self, key: str, path: str | None, format: str | None) -> PreparedDataset | None:
        if not path:
            return None
        spec = Dataset(path=path).model_copy(update={"format": format})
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
