"""The config file. docs/config.md is generated from these models."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from types import UnionType
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from detbench.base.errors import UserError, suggest
from detbench.base.limits import MAX_RESAMPLES
from detbench.base.urls import VARIABLE, without_secrets
from detbench.data.conditions.corruption_names import CORRUPTIONS, SETS
from detbench.data.labels.caps import COCO_CAPS
from detbench.data.labels.skeleton import point_key, read_sigmas
from detbench.data.readers import READERS
from detbench.data.readers.layout import SPLIT_WORDS
from detbench.data.splitting.folds import MOST_FOLDS
from detbench.geometry.tasks import TASKS
from detbench.models.card import SCALES, Resize
from detbench.models.families import FAMILIES
from detbench.models.outputs.decoding import Activation, Background, BoxFormat, ColumnName, Head
from detbench.models.steps import Option
from detbench.results.manifest import PICTURES_MB
from detbench.results.requirements import CHECKS, Preference
from detbench.runtimes import DEFAULT_FORMAT, RUNTIMES, all_formats
from detbench.scoring.predictions.form import BOX_FORMATS
from detbench.storage.documents import UTF_8, encoding_named

BASELINES = ("prior", "histogram", "template", "nearest")


def _one_of(known: Iterable[str] | Callable[[], Iterable[str]]) -> AfterValidator:
    """Plug-ins are asked for their names only when a config gives one."""

    def check(value: str) -> str:
        options = {name.lower(): name for name in (known() if callable(known) else known)}
        if (word := value.strip().lower()) not in options:
            raise ValueError(f"`{value}` is not known. {suggest(value, options.values())}")
        return options[word]

    return AfterValidator(check)


def _labelled_formats() -> list[str]:
    return [name for name in READERS if READERS[name].has_labels]


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return value if isinstance(value, list) else [value]


def _when(kind: type | UnionType, convert: Callable[[Any], Any]) -> BeforeValidator:
    return BeforeValidator(lambda value: convert(value) if isinstance(value, kind) else value)


Listed = (BeforeValidator(_as_list), AfterValidator(lambda items: list(dict.fromkeys(items))))
Names = Annotated[list[str], *Listed]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Side = Annotated[int, Field(ge=32, le=8192)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            raise ValueError(f"expected `key: value` lines with keys such as `{next(iter(cls.model_fields))}`.")
        return {key: value for key, value in cls._placed(values).items() if value is not None}

    @classmethod
    def _placed(cls, values: dict[Any, Any]) -> dict[Any, Any]:
        """With only this section's own keys."""
        for key in values:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key `{key}`. {suggest(str(key), cls.model_fields)}")
        return values


class Streams(Section):
    """`benchmark.load.streams`: how many such cameras does the machine hold?"""

    fps: Annotated[float, Field(gt=0, le=1000)]
    """Frames a second from each camera."""
    p95_ms: Annotated[float, Field(gt=0, le=600_000)]
    """The p95 latency to hold, from a frame's arrival to its boxes."""
    video: str | None = None
    """A recording from such a camera, whose decoding then counts. By default a frame is one of the dataset's images."""


class Load(Section):
    """`benchmark.load`: throughput from file to boxes, driven by MLPerf's LoadGen."""

    batch_sizes: Annotated[list[Annotated[int, Field(ge=1, le=1024)]], *Listed, Field(min_length=1)] = [1]
    """Images in one inference."""
    workers: Annotated[list[Annotated[int, Field(ge=1, le=256)]], *Listed, Field(min_length=1)] = [1]
    """Processes, which share the cores. On `cuda`, each takes a GPU."""
    streams: Streams | None = None
    """Find the most cameras that the machine holds."""
    seconds: Annotated[float, Field(ge=0.01, le=600)] = 10
    """The minimum length of each trial."""


def _whole_if_none(word: str) -> str | None:
    return None if word.strip().lower() == "none" else word


class Benchmark(Section):
    """What to run: the cross product of these lists."""

    datasets: Names = []
    """Built-in datasets, or names from `datasets`. By default, all that the file defines."""
    models: Names = []
    """Catalogue models, or names from `models`. By default, all that the file defines."""
    formats: Annotated[list[Annotated[str, _one_of(all_formats)]], *Listed, Field(min_length=1)] = [DEFAULT_FORMAT]
    """A runtime with a precision, as `detbench list` names them. If left out, an exported file keeps its format."""
    hardware: Annotated[Names, Field(min_length=1)] = ["local"]
    """Built-in hardware, or names from `hardware`."""
    preprocessing: Annotated[list[Annotated[str, _one_of(["uniform", "native"])]], *Listed, Field(min_length=1)] = [
        "uniform"
    ]
    """`uniform`, `native` or both."""
    image_sizes: Annotated[list[Side], *Listed] = []
    """A run for each input size. By default, each model's own."""
    tiling: Annotated[list[Annotated[Side | None, _when(str, _whole_if_none)]], *Listed, Field(min_length=1)] = [None]
    """A run for each tile size, in pixels. `none` means whole images."""
    head_to_head: bool = True
    """Also time the runs of each hardware entry against each other, in short turns."""
    head_to_head_seconds: Annotated[float, Field(gt=0, le=86_400)] | None = None
    """The longest that their turns may take. By default, a little less than their own timings took."""
    load: Load | None = None
    """Also measure [throughput and cameras](load.md)."""
    corruptions: Annotated[list[Annotated[str, _one_of([*CORRUPTIONS, *SETS])]], *Listed] = []
    """Names from `detbench list`, or the sets `deployment` and `coco_c`. Each runs at every severity."""
    severities: Annotated[list[Annotated[int, Field(ge=1, le=5)]], *Listed, Field(min_length=1)] = [1, 3, 5]
    """From 1 to 5."""
    baselines: Annotated[list[Annotated[str, _one_of(BASELINES)]], *Listed] = list(BASELINES)
    """The [baselines](methodology.md#baselines) to beat. `[]` turns them off."""
    shard_images: Count = 500
    """The most images in one prediction job. No figure depends on it."""
    stall_seconds: Annotated[float, Field(ge=1, le=10**7)] = 3600
    """A step that makes no progress for this long is stopped, and its row fails."""

    @property
    def sweeps(self) -> dict[str, Sequence[Any]]:
        """The values of each of a run's `LATER_AXES`."""
        return {"image_size": self.image_sizes or [None], "tiling": self.tiling}


class GroupKey(Section):
    """One grouping rule. Plain text means `column`, or `pattern` if it has brackets."""

    column: str | None = None
    """A metadata column."""
    pattern: str | None = None
    """A regular expression for the file name. What its brackets capture is the group."""
    window: str | None = None
    """Cuts the column, or the last capture, into time windows: `30s`, `10min`, `2h`, `1D`."""
    time_format: str | None = None
    """How those times are written, as for `strptime`, where that is not evident."""
    block: Annotated[float, Field(gt=0)] | None = None
    """Cuts the column, or the last capture, into blocks of this many frames or other units."""
    scenes: bool = False
    """In place of the other keys: [find the groups from the pixels](scenes.md)."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(map(bool, (self.column, self.pattern, self.scenes))) != 1:
            raise ValueError("give either `column` or `pattern`, or `scenes: true`.")
        if sum(map(bool, (self.window, self.block, self.scenes))) > 1:
            raise ValueError("give at most one of `window` and `block`, and only with `column` or `pattern`.")
        try:
            re.compile(self.pattern or "")
        except re.error as error:
            raise ValueError(f"`{self.pattern}` is not a regular expression: {error}.") from error
        return self


def group_key(text: str) -> dict[str, str]:
    return {"pattern" if "(" in text and " (" not in text else "column": text}


def is_split_file(value: Any) -> bool:
    return isinstance(value, str) and value.lower().endswith(".csv")


def _folds(value: dict[Any, Any]) -> dict[str, int]:
    count, *others = map(str, value.values())
    if others or not (count.isdecimal() and 2 <= int(count) <= MOST_FOLDS):
        raise ValueError(f"give `folds` alone, as a whole number from 2 to {MOST_FOLDS}: {{folds: 5}}.")
    return {"folds": int(count)}


def _split(value: Any) -> Any:
    if isinstance(value, dict) and "folds" in (str(key).lower() for key in value):
        return _folds(value)
    if isinstance(value, str) and value.strip().lower() == "given":
        return "given"
    if is_split_file(value):
        return value
    advice = (
        "write `given`, the name of a .csv file, {folds: 5}, "
        "or shares that add up to 1, such as {train: 0.7, val: 0.1, test: 0.2}."
    )
    try:
        shares = {SPLIT_WORDS[str(key).lower()]: float(str(share).rstrip("% ")) for key, share in value.items()}
    except (AttributeError, KeyError, ValueError):
        raise ValueError(advice) from None
    total = sum(shares.values())
    if min(abs(total - 1), abs(total / 100 - 1)) > 0.011 or min(shares.values()) < 0:
        raise ValueError(advice)
    if not (shares.get("val") or shares.get("test")):
        raise ValueError("give a share to `test` or `val`, or nothing would be scored.")
    return {name: round(share / total, 6) for name, share in shares.items() if share}


def _split_name(word: str) -> str:
    return SPLIT_WORDS.get(word.strip().lower(), word)


def _wanted_values(where: Any) -> dict[str, list[str]]:
    """A number or a date is a cell's text. Nothing is cut at commas, which a cell may hold."""
    columns = where if isinstance(where, dict) else {"": []}
    wanted = {str(name): value if isinstance(value, list) else [value] for name, value in columns.items()}
    for values in wanted.values():
        if not values or any(value is None or isinstance(value, list | dict) for value in values):
            raise ValueError("give metadata columns, each with a value or a list of them: {site: [north, south]}.")
    return {name: list(map(str, values)) for name, values in wanted.items()}


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("give the value of black and then the higher one of white, as in [0, 4095].")
    return ends


def _encoding(label: str) -> str:
    try:
        return encoding_named(label)
    except UserError as error:
        raise ValueError(str(error)) from None


Encoding = Annotated[str, AfterValidator(_encoding)]


class Dataset(Section):
    """A [dataset](datasets.md)."""

    format: Annotated[str, _one_of(_labelled_formats)] | None = None
    """One of the [dataset formats](dataset-formats.md), or a plug-in's. By default, detected from the files."""
    task: Annotated[str, _one_of(TASKS)] = "detect"
    """[What is judged](tasks.md): `detect`, `segment`, `pose` or `obb`."""
    keypoint_names: Names = []
    """The keypoints, in the models' order. By default, the dataset's."""
    keypoint_flips: Annotated[list[Annotated[int, Field(ge=0)]], _when(str, _as_list)] = []
    """Each keypoint's mirror image, as an index from 0. By default `flip_idx`, or by `left` and `right` in names."""
    keypoint_sigmas: Annotated[list[float], BeforeValidator(read_sigmas)] = []
    """OKS's sigma for each keypoint, one for all, or `coco`. By default the dataset's, or COCO's for COCO's points."""
    box_format: Annotated[str, _one_of(BOX_FORMATS)] | None = None
    """What a box's four numbers are in a `csv` or `huggingface` dataset. By default, what fits the images."""
    first_pixel: Literal[0, 1] | None = None
    """Whether a `voc` dataset [counts pixels](dataset-formats.md#each-formats-rules) from 0 or 1."""
    encoding: Encoding = UTF_8
    """The encoding of its [text files](datasets.md#text), such as `windows-1252`, `gbk` or `shift_jis`."""
    metadata_encoding: Encoding | None = None
    """The encoding of `metadata` and `production_metadata`, if it differs."""
    pixel_range: Annotated[tuple[Finite, Finite], _when(str, _as_list), AfterValidator(_rising)] | None = None
    """The values of black and white in [images deeper than 8 bits](datasets.md#images), such as `[0, 4095]`."""
    path: str | None = None
    """The export's folder, label file, archive or URL."""
    annotations: str | None = None
    """In place of `path`: a label file, or a folder of them. `archive.zip#inner/path` reaches into an archive."""
    images: str | None = None
    """The images of `annotations`: a folder, archive or URL."""
    sha256: Annotated[
        dict[Literal["path", "annotations", "images", "metadata"], str],
        _when(str, lambda value: {"path": value}),
    ] = {}
    """The hash of `path`'s file, or a map of hashes for `path`, `annotations`, `images` and `metadata`."""
    metadata: str | None = None
    """A CSV file with a row for each image. Its columns can group and stratify, and are subgroups."""
    limit: Count | None = None
    """Use a seeded sample of this many images."""
    group_by: Annotated[
        list[Annotated[GroupKey, _when(str, group_key)]],
        _when(str, lambda text: [text] if "(" in text else _as_list(text)),
        _when(dict, lambda key: [key]),
    ] = []
    """What must not cross splits. Images that share any one key stay together."""
    split: Annotated[str | dict[str, int | float], BeforeValidator(_split)] | None = None
    """`given`, shares of `train`, `val` and `test`, [`{folds: K}`](training.md#folds), or a split's CSV file. Without
    it, every image is scored."""
    score_split: Annotated[str, _when(str, _split_name), _one_of(["train", "val", "test", "all"])] | None = None
    """The split to score: `train`, `val` or `test`. Without `split`, it means the export's own."""
    where: Annotated[dict[str, list[str]], BeforeValidator(_wanted_values)] = {}
    """Scores only the images whose metadata has one of these values in each of these columns."""
    stratify: Names = []
    """Metadata columns to balance over the splits, as the classes are."""
    near_duplicate_similarity: Annotated[float, Field(ge=0.5, le=1)] | None = None
    """Images at least this alike are near-duplicates; 0.92 by default. Raise it where distinct scenes look the same."""
    leakage: bool | None = None
    """Whether to measure [the leakage gap](training.md#the-leakage-gap)."""
    classes: dict[str, str] = {}
    """Renames the dataset's classes, many to one, and the models' classes of the same names."""
    score_classes: Names | None = None
    """The classes to score, after renaming. By default, all."""
    ignore_classes: Names = []
    """Classes, after renaming, whose boxes are crowd regions for every class: neither missed nor hit."""
    calibration: str | None = None
    """A folder of images for int8 calibration."""
    edge_cases: str | None = None
    """A folder of hard images, labelled or not, to run through every model and show side by side."""
    production: str | None = None
    """[Unlabelled images or videos from deployment](production.md): a folder of them, or one video file."""
    production_metadata: str | None = None
    """A CSV file with a row for each production file. By default, the one CSV file in their folder."""

    @model_validator(mode="after")
    def _production_is_given(self) -> Self:
        if self.production_metadata and not self.production:
            raise ValueError("`production_metadata` describes the files of `production`. Give that too.")
        return self

    @model_validator(mode="after")
    def _keypoints_are_judged(self) -> Self:
        if (self.keypoint_names or self.keypoint_flips or self.keypoint_sigmas) and self.task != "pose":
            raise ValueError("keypoints are judged only under `task: pose`. Add that.")
        if len(set(map(point_key, self.keypoint_names))) < len(self.keypoint_names):
            raise ValueError("`keypoint_names` has a name twice. Give each point its own.")
        return self

    @model_validator(mode="after")
    def _scored_split_can_exist(self) -> Self:
        scored = self.score_split
        if scored and self.folds:
            raise ValueError("with `folds`, every image is scored. Remove `score_split`.")
        if scored == "all" and self.split:
            raise ValueError("`score_split` is train, val or test. To score every image, remove it and `split`.")
        if scored not in (None, "all") and not self.split:
            self.split = "given"
        if scored and isinstance(self.split, dict) and scored not in self.split:
            raise ValueError(f"`score_split` is `{scored}`, but `split` gives shares to {', '.join(self.split)}.")
        if scored == "train" and self.leakage:
            raise ValueError("the leakage gap is measured on held-out images. Remove `leakage`, or `score_split`.")
        return self

    @property
    def finds_scenes(self) -> bool:
        return any(key.scenes for key in self.group_by)

    @property
    def folds(self) -> int:
        return int(self.split.get("folds", 0)) if isinstance(self.split, dict) else 0

    @property
    def split_file(self) -> str | None:
        return self.split if isinstance(self.split, str) and self.split != "given" else None


def _command_words(command: Any) -> Any:
    """In a list, YAML reads a bare `{data}` as a map."""
    if not isinstance(command, list):
        return shlex.split(command) if isinstance(command, str) else command
    return [f"{{{next(iter(word))}}}" if isinstance(word, dict) and len(word) == 1 else word for word in command]


def _number_if_scientific(text: str) -> str | float:
    """YAML reads 1e-4 as text."""
    return float(text) if re.fullmatch(r"[+-]?[\d.]*\d[eE][+-]?\d+", text) else text


class Training(Section):
    """[How to train it](training.md). Other keys are added to `options`."""

    epochs: Count | None = None
    """For Ultralytics and Hugging Face models. By default, the library's own number."""
    options: dict[str, Annotated[Option, _when(str, _number_if_scientific)]] = {}
    """Passed to the library: Ultralytics' training arguments, or the `TrainingArguments` of Transformers."""
    hardware: str | None = None
    """The hardware entry to train on. By default, a GPU or a Slurm partition where there is one."""
    command: Annotated[list[str], BeforeValidator(_command_words)] = []
    """Your own trainer, in which `{data}` stands for the exported split and `{weights}` for the file to write."""
    output: str = "model.onnx"
    """That file's name. Its suffix decides how it is loaded."""
    folder: str | None = None
    """Where the command runs. By default, the config's folder."""
    width: Annotated[int, Field(ge=1, le=256)] = 8
    """For `tiny`: channels of the first layer. Later ones have up to four times as many."""
    depth: Annotated[int, Field(ge=0, le=32)] = 2
    """For `tiny`: residual blocks after the stem."""
    steps: Annotated[int, Field(ge=10)] = 500
    """For `tiny`: batches of 8 images."""

    @classmethod
    def _placed(cls, values: dict[Any, Any]) -> dict[Any, Any]:
        others = {key: value for key, value in values.items() if key not in cls.model_fields}
        own, options = {key: values[key] for key in values.keys() - others.keys()}, values.get("options") or {}
        return own | {"options": options | others} if others and isinstance(options, dict) else own


def _american_too(word: str) -> str:
    return word.lower().replace("centered", "centred").replace("-", "_")


def _above_zero(values: tuple[float, ...]) -> tuple[float, ...]:
    if min(values) <= 0:
        raise ValueError("each must be above 0.")
    return values


def _word(kind: Any) -> AfterValidator:
    return _one_of(get_args(kind))


Channels = Annotated[tuple[float, float, float], _when(int | float, lambda value: (value,) * 3)]


class Input(Section):
    """Preprocessing. `detbench init --model` finds the first three keys."""

    resize: Annotated[str, _when(str, _american_too), _word(Resize)] | None = None
    """`centred` or `top_left` for a letterbox, `stretch`, or `shortest_edge` for a graph that takes any size."""
    channels: Annotated[str, _one_of(["rgb", "bgr"])] | None = None
    """`rgb` or `bgr`."""
    scale: Annotated[str, _one_of(SCALES)] | None = None
    """The range of the pixels: `0-1`, `0-255`, `-1-1`, or `imagenet` for its mean and standard deviation."""
    mean: Channels | None = None
    """Subtracted from pixels of 0-255: one number, or one for each channel in the model's order."""
    std: Annotated[Channels, AfterValidator(_above_zero)] | None = None
    """The pixels are then divided by this."""
    pad: Annotated[int, Field(ge=0, le=255)] | None = None
    """The grey of a letterbox; 114 by default."""
    values: dict[str, Annotated[list[float], BeforeValidator(_as_list)]] = {}
    """The numbers for other inputs of the graph, by name."""

    @model_validator(mode="after")
    def _on_the_pixel_scale(self) -> Self:
        if self.mean and self.std and max(self.mean) > 0 and max(*self.mean, *self.std) < 1:
            raise ValueError("`mean` and `std` are for pixels of 0-255. Multiply them by 255.")
        return self


class Decode(Section):
    """How to read an exported file's outputs. Plain text means `function`."""

    function: str | None = None
    """`file.py:function` or `package.module:function`: [your own decoder](exported-models.md#your-own-decoder)."""
    head: Annotated[str, _word(Head)] | None = None
    """The [kind of output](exported-models.md#outputs)."""
    columns: Annotated[list[Annotated[str, _word(ColumnName)]], BeforeValidator(_as_list)] | None = None
    """A single output's columns, in order: `box` (four), `score`, `class`, `objectness`, `image`, `other`. Without
    `class`, a final `score` means one column for each class."""
    boxes: Annotated[str, _word(BoxFormat)] | None = None
    """`xyxy`, `yxyx`, `xywh`, `cxcywh`, `cell_offsets` as in YOLOX, or `distances`."""
    units: Annotated[str, _one_of(["pixels", "fractions"])] | None = None
    """`pixels` or `fractions` of the input tensor."""
    activation: Annotated[str, _word(Activation)] | None = None
    """What turns outputs into scores: `none`, `sigmoid`, or `softmax`, whose last class is the background."""
    background: Annotated[str, _word(Background)] | None = None
    """Which score column is the background: `first`, `last` or `none`."""
    cell_offset: Share | None = None
    """Where in its cell `distances` start: 0.5 is the centre, and 0 the corner."""
    nms: bool | None = None
    """Whether NMS follows. After a `function` it does by default."""
    task: Annotated[str, _one_of(TASKS)] | None = None
    """What follows the scores, where the file does not say: mask weights for `segment`, keypoints for `pose`, or an
    angle in radians for `obb`."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.columns is not None and not self.columns.count("box") == self.columns.count("score") == 1:
            raise ValueError("`columns` must name `box` and `score`, once each.")
        if self.function and self.model_fields_set - {"function", "nms"}:
            raise ValueError("a `function` does all the decoding, so only `nms` goes with it.")
        return self


def _model_url(url: str) -> str:
    url = re.sub(r"(/infer|/ready)?/*$", "", url.strip())
    if url != without_secrets(url):
        raise ValueError('give its key under `headers`, as in `{Authorization: "Bearer ${KEY}"}`, and not in its URL.')
    url = VARIABLE.sub(lambda variable: os.environ.get(variable[1], variable[0]), url)
    if url != without_secrets(url) or VARIABLE.search(url):
        raise ValueError("a variable in it is not set, or holds a key. Give a key under `headers`.")
    if not re.fullmatch(r"https?://[^/\s]+(/[!-~]*)?/v2/models/[!-.0-~]+(/versions/[!-.0-~]+)?", url, re.IGNORECASE):
        raise ValueError("write it as `http://HOST:PORT/v2/models/NAME`, with `/versions/N` if you like.")
    return url


def _from_environment(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if name.lower() != "host" and not VARIABLE.search(value):
            raise ValueError(
                f"`{name}` must take its key from the environment, as `${{KEY}}`: results hold the config."
            )
    return headers


class Endpoint(Section):
    """The long form of `endpoint`."""

    url: Annotated[str, AfterValidator(_model_url)]
    """`http://HOST:PORT/v2/models/NAME`, or with `/versions/N`."""
    headers: Annotated[dict[str, str], AfterValidator(_from_environment)] = {}
    """HTTP headers, with keys from the environment: `{Authorization: "Bearer ${KEY}"}`."""
    timeout_seconds: Annotated[float, Field(gt=0, le=3600)] = 60
    """The longest that the server may stay silent."""


class Model(Section):
    """A [model](models.md)."""

    family: Annotated[str, _one_of(FAMILIES)] | None = None
    """How to load it and read its output; `detbench list` names the families. Needed only for `.pth` and
    TorchScript files and bare modules."""
    weights: str | None = None
    """A file, an export's or a Hugging Face folder, a URL, or `hf://owner/name[@revision]`."""
    sha256: str | None = None
    """The hash that the weights must have."""
    architecture: str | None = None
    """Which network a checkpoint holds, where the file does not say, or which to `train` from scratch."""
    module: str | None = None
    """`file.py:function` or `package.module:function`, which builds a torch module."""
    endpoint: Annotated[Endpoint, _when(str, lambda url: {"url": url})] | None = None
    """The URL of a [served model](served.md), in place of `weights`."""
    input: Input | None = None
    """Its preprocessing, where its file does not say."""
    decode: Annotated[Decode, _when(str, lambda function: {"function": function})] | None = None
    """How an exported file's outputs are read, where they do not tell."""
    precision: Annotated[str, _one_of(["fp32", "fp16", "int8"])] | None = None
    """`fp32`, `fp16` or `int8`, for an `.engine` file with no metadata."""
    predictions: str | None = None
    """[COCO results](predictions.md), or a folder of Ultralytics' `save_txt` files. Scored, and not timed."""
    box_format: Annotated[str, _one_of(BOX_FORMATS)] | None = None
    """How `predictions` [writes a box](predictions.md#boxes)."""
    first_class_id: int | None = None
    """The id that `predictions` gives the first class, where its ids count the classes in order."""
    train: Training | None = None
    """[Train it in the workflow](training.md), from its `weights` or `architecture`, or by your own command."""
    class_names: (
        Annotated[
            list[str],
            _when(dict, lambda names: [names[key] for key in sorted(names, key=int)]),
            _when(str, _as_list),
        ]
        | None
    ) = None
    """The model's classes in order, where its file does not name them."""
    classes: dict[str, str] = {}
    """Renames the model's classes, many to one."""
    image_size: Side | None = None
    """The model's input size, where its graph does not fix one."""
    datasets: Names | None = None
    """The datasets to run it on. By default, all."""
    trained_on: str | None = None
    """[What it has seen](datasets.md#leaks) of the dataset. With `train`, what its starting `weights` had seen."""
    licence: str | None = None
    """Shown in the results. By default, what the model's file declares."""
    published_map: Annotated[float, Field(ge=0, le=100)] | None = None
    """Its published mAP on COCO val2017, in points. A full `native` run is flagged if more than 0.5 away."""
    published_in: str | None = None
    """Where that figure was read."""


def _as_text(options: dict[Any, Any]) -> dict[Any, Any]:
    """Every library takes `true` and `false`, as YAML writes them."""
    return {key: str(value).lower() if isinstance(value, bool) else value for key, value in options.items()}


class Accelerator(Section):
    """The long form of an accelerator."""

    name: Annotated[str, Field(min_length=1)]
    """The runtime's execution provider or device, or the library of its delegate."""
    options: Annotated[dict[str, str], _when(dict, _as_text)] = {}
    """Options to pass to it."""


def _accelerated_runtimes() -> list[str]:
    return [name for name in RUNTIMES if RUNTIMES[name].takes_accelerator]


def _destination(text: str) -> str:
    if re.search(r":.*@", text.removeprefix("ssh://")):
        raise ValueError("it must hold no password. Give the board your key, with ssh-copy-id.")
    if re.fullmatch(r"[^:]+:\d+", text):
        raise ValueError(f"write a port as `ssh://{text}`.")
    if not re.fullmatch(r"[\w\[][\w.@:/%+\[\]-]*", text):
        raise ValueError("write it as `user@host`, `ssh://user@host:port`, or a Host of your SSH config.")
    return text


class Hardware(Section):
    """A [machine](hardware.md) to measure on."""

    device: Annotated[str, _one_of(["cpu", "cuda"])] = "cpu"
    """`cpu` or `cuda`."""
    expect: str | None = None
    """A word in the CPU's or GPU's name. A machine without it is an error."""
    threads: Count | None = None
    """CPU threads for timing. By default all of `--cores`, at most 8 on a Slurm partition, and all of a board's."""
    cuda_graphs: bool = True
    """On CUDA, replay inference as a CUDA graph wherever one can be captured."""
    accelerator: dict[
        Annotated[str, _one_of(_accelerated_runtimes)], Annotated[Accelerator, _when(str, lambda name: {"name": name})]
    ] = {}
    """The [accelerator](accelerators.md) of each runtime, by the runtime's name. Other runtimes are skipped."""
    ssh: Annotated[str, AfterValidator(_destination)] | None = None
    """[Measure on this board](boards.md): any OpenSSH destination, such as `pi@raspberrypi.local`."""
    ssh_config: str | None = None
    """An SSH config file, in place of your own."""
    python: str | None = None
    """A Python on the board whose own runtimes are used. By default, detbench brings them."""
    folder: str | None = None
    """Where on the board detbench keeps its one folder, `.detbench`. By default, the home folder."""
    slurm_partition: str | None = None
    """Where this hardware's engine, prediction and timing jobs go."""
    slurm_gres: str | None = None
    """The GPU request; `gpu:1` by default for `cuda`."""

    @model_validator(mode="after")
    def _in_one_place(self) -> Self:
        if not self.ssh and (self.ssh_config or self.python or self.folder):
            raise ValueError("`ssh_config`, `python` and `folder` describe a board. Give its `ssh`.")
        if self.ssh and (self.slurm_partition or self.slurm_gres):
            raise ValueError("give `ssh` or the `slurm_` keys, and not both.")
        return self


class Protocol(Section):
    """How everything is measured."""

    image_size: Side = 640
    """The side of the `uniform` tensor."""
    warmup: Annotated[int, Field(ge=0)] = 50
    """Untimed iterations; more if the images give more input shapes than that."""
    iterations: Annotated[int, Field(ge=1, le=1_000_000)] = 100
    """Timed iterations."""
    repeats: Annotated[int, Field(ge=1, le=100)] = 1
    """Timing processes for each run. Two or more give an interval on latency."""
    conf_map: Share = 0.001
    """The confidence threshold for accuracy."""
    conf_speed: Share = 0.25
    """The confidence threshold for timing, and for precision, recall and errors."""
    nms_iou: Share = 0.7
    """The IoU above which NMS drops a box."""
    max_boxes: Count = COCO_CAPS.max_boxes
    """The most boxes returned for an image. If left out, it is [raised for dense images](methodology.md#caps)."""
    max_detections: Count = COCO_CAPS.max_detections
    """The most detections scored for each image and class. It is raised likewise, and [differs by task](tasks.md)."""
    resamples: Annotated[int, Field(ge=0, le=MAX_RESAMPLES)] = 1000
    """Bootstrap resamples; 0 gives no intervals."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """For samples, splits, training, corruptions and resamples."""
    min_precision: Share | None = None
    """Choose each threshold on `val` for the most recall at this precision, in place of the best F1."""
    engine: Annotated[str, _one_of(["fast", "pycocotools"])] = "fast"
    """`pycocotools` has that library compute the plain COCO figures."""
    ties: Annotated[str, _one_of(["row", "box"])] = "row"
    """How a predictions file's tied scores rank within an image: by `row`, as in pycocotools, or by `box`."""

    @model_validator(mode="after")
    def _thresholds_in_order(self) -> Self:
        if self.conf_speed < self.conf_map:
            raise ValueError("`conf_speed` must not be below `conf_map`.")
        return self


def _fraction(text: str) -> str | float:
    return float(text.strip(" %")) / 100 if re.fullmatch(r"\s*\d*\.?\d+\s*%\s*", text) else text


def _in_points(value: float) -> float:
    if 0 < value < 1:
        raise ValueError(f"mAP is in points here, so write {100 * value:g} for {value:g}.")
    return value


Least = Annotated[Share, _when(str, _fraction)]


class ClassRequirement(Section):
    """One entry of `requirements.classes`. Its threshold is [chosen to meet these](verdicts.md#thresholds-by-class)."""

    precision: Least | None = None
    """The minimum precision at IoU 0.5, as a fraction."""
    recall: Least | None = None
    """The minimum recall at the same threshold."""
    count_bias: Annotated[Least, Field(gt=0)] | None = None
    """How far its detections may outnumber its labels, or fall short of them, as a fraction."""

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("give `precision`, `recall` or `count_bias`.")
        return self


class Requirements(Section):
    """What a run must meet [to be recommended](verdicts.md). A change here repeats no prediction or timing."""

    p95_ms: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """The maximum p95 latency, from file to boxes."""
    streams: Count | None = None
    """The minimum number of cameras. Needs `benchmark.load.streams`."""
    map: Annotated[float, Field(ge=0, le=100), AfterValidator(_in_points)] | None = None
    """The minimum expected mAP, in points."""
    map_loss: Annotated[float, Field(ge=0, le=100)] | None = None
    """The most points of mAP that it may lie behind the most accurate run."""
    classes: dict[str, ClassRequirement] = {}
    """What these classes must give, by their names after renaming."""
    false_positives_per_image: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """The most false positives of all classes together, at the shipped thresholds."""
    subgroup_retained: Least | None = None
    """The minimum share of `map_expected` in every subgroup but those of object size."""
    corruption_retained: Least | None = None
    """The minimum share of the clean mAP under every corruption and severity. Needs `benchmark.corruptions`."""
    file_mb: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """The largest artifact."""
    licences: Names = []
    """The licences that you can use, such as `Apache-2.0`."""
    allow: Annotated[list[Annotated[str, _one_of(CHECKS)]], *Listed] = []
    """Built-in checks to waive: `leak`, `baseline`, `collapsed`, `dead_class`, `false_alarms` or `coverage`."""
    prefer: Annotated[str, _word(Preference)] = "accurate"
    """Which of the runs that pass [to recommend](verdicts.md#the-recommended-run): `accurate` or `fastest`."""


class Report(Section):
    """What goes into [report.html](report.md)."""

    pictures_mb: Annotated[float, Field(ge=0, le=200)] = PICTURES_MB
    """The most MB that pictures may add. With 0, no result file holds a picture."""


class Config(Section):
    benchmark: Benchmark = Field(default_factory=Benchmark)
    requirements: Requirements = Field(default_factory=Requirements)
    datasets: dict[str, Dataset] = {}
    models: dict[str, Model] = {}
    hardware: dict[str, Hardware] = {}
    protocol: Protocol = Field(default_factory=Protocol)
    report: Report = Field(default_factory=Report)
