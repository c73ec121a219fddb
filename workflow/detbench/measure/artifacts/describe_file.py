"""The card of an exported file that a user brings, which is run on drawn images to find it."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from detbench.base.digests import file_sha256
from detbench.base.errors import UserError, examples
from detbench.engine.receipts import depend_on
from detbench.geometry.tasks import SHAPE_NAMES
from detbench.measure.artifacts.source_runtime import open_source
from detbench.models.card import Card, InputSpec, ModelSpec, Recipe
from detbench.models.exported.background import without_background
from detbench.models.exported.conventions import YOLOX, declared_input, scaling_of_type, usual_input
from detbench.models.exported.inputs import feed_for
from detbench.models.exported.reading import outputs_of, reading_of
from detbench.models.exported.samples import Samples, drawn_images
from detbench.models.exported.signature import Signature
from detbench.models.families import FAMILIES, resized
from detbench.models.families.class_names import class_names
from detbench.models.families.layouts import restored
from detbench.models.inputs.feeding import to_inputs
from detbench.models.layout import Size
from detbench.models.outputs.decoding import Decoding, not_understood
from detbench.models.sources.load_watch import Reads, watching_reads
from detbench.models.sources.own_code import own_function
from detbench.models.steps import Accelerator
from detbench.runtimes import RUNTIMES, file_runtime
from detbench.runtimes.formats import EXPORT_RUNTIME
from detbench.runtimes.interface import run_once

USUAL_RECIPE = Recipe("centred", 640, 640)
USUAL_SIDES = Recipe("shortest_edge", 800, 1333)


@dataclass(frozen=True)
class Examined:
    """A card that has no class names yet. `names` are the file's own, and `classes` their number, where it tells."""

    card: Card
    names: list[str] | None
    classes: int | None


def _inspected(spec: ModelSpec, source_sha256: str) -> tuple[Card, Signature]:
    """All that the file declares."""
    runtime, path = file_runtime(spec), spec.weights_path
    assert runtime is not None
    signature = RUNTIMES[runtime].signature_of(spec)
    if signature.metadata.task not in (None, *SHAPE_NAMES):
        raise UserError(f"{path} is a model for `{signature.metadata.task}`. Give one that finds objects.")
    precision = signature.precision or spec.precision
    if not precision:
        raise UserError(f"{path} does not say its precision. Add `precision: fp32`, `fp16` or `int8` to its entry.")
    if spec.precision not in (None, precision):
        raise UserError(f"{path} holds {precision} weights, not {spec.precision}. Remove `precision`.")
    for companion in signature.companions:
        depend_on(companion)  # one that is absent may be added
    return Card(
        spec=spec,
        layout="",
        class_names=[],
        native=USUAL_RECIPE,
        fixed_size=True,
        source_sha256=source_sha256,
        parameters=signature.parameters,
        precision=precision,
        licence=signature.metadata.licence,
        files={str(file): file_sha256(file) for file in signature.companions if file.exists()},
        runtime=runtime,
        quantised_outputs=signature.quantised_outputs,
        is_adaptable=runtime == EXPORT_RUNTIME,
        compiled_for=signature.compiled_for,
    ), signature


def _sized(recipe: Recipe, spec: ModelSpec, declared: Size, stored: Size | None) -> Recipe:
    """A side that the graph fixes wins over `image_size`, and that over the size in the metadata."""
    recipe = resized(recipe, spec.image_size)
    height, width = stored if stored and not spec.image_size else (recipe.height, recipe.width)
    return dataclasses.replace(recipe, height=declared[0] or height, width=declared[1] or width)


def _samples(card: Card, classes: int | None, accelerator: Accelerator | None) -> Samples:
    recipe, path = card.native, card.spec.weights_path
    size = recipe.height, recipe.height if recipe.resize == "shortest_edge" else recipe.width
    try:
        runtime = open_source(card, accelerator)
        runs = [run_once(runtime, to_inputs(image, recipe, card.feed)[0]) for image in drawn_images(size)]
    except UserError:
        raise
    except Exception as error:  # the runtimes' errors share no base class
        raise UserError(
            f"{path} does not run at {recipe.describe_size()} ({str(error)[:300]}). "
            "Check `image_size`, or export it again."
        ) from error
    return Samples([restored(run, card.quantised_outputs) for run in runs], size, card.feed.batch, classes)


def _has_unread_columns(decoding: Decoding | None, samples: Samples) -> bool:
    """At the end of a single table, where a model puts its mask coefficients or keypoints."""
    parts = decoding.levels[0].parts if decoding else []
    if len({part.output for part in parts}) != 1 or not all(part.stop for part in parts):
        return False
    return samples.width(replace(parts[0], start=0, stop=None)) > max(part.stop or 0 for part in parts)


def _unread_outputs(decoding: Decoding | None, samples: Samples) -> list[str]:
    if not decoding:
        return []
    read = {
        decoding.counts,
        decoding.prototypes and decoding.prototypes.output,
        *(part.output for level in decoding.levels for part in level.parts),
    }
    return [f"`{name}`" for name in samples.shapes if name not in read]


def _notes(card: Card, signature: Signature, samples: Samples) -> list[str]:
    notes = []
    if not card.tasks and (signature.metadata.has_more_than_boxes or _has_unread_columns(card.decoding, samples)):
        notes.append("it gives more than boxes, but the rest was not understood: set `decode: {task: ...}`")
    elif unread := _unread_outputs(card.decoding, samples):
        notes.append(f"these outputs were not read: {examples(unread)}")
    if card.feed.batch > 1:
        notes.append(f"the graph takes {card.feed.batch} images at once, so its times are those of a full batch")
    return notes


def _row_cap(decoding: Decoding | None, samples: Samples) -> int | None:
    """Rows that vary in number, as a list for a whole batch does, show no cap."""
    if not decoding or decoding.head != "final_boxes" or decoding.nms or decoding.levels[0].boxes.axes == "NC":
        return None
    boxes = decoding.levels[0].boxes
    rows = {dataclasses.replace(samples, runs=[run]).rows(boxes) for run in samples.runs}
    return rows.pop() or None if len(rows) == 1 else None


@contextmanager
def _watching_own_code(spec: ModelSpec) -> Iterator[dict[str, str]]:
    """The hashes of the files that the user's `decode` reads within the block, once that has ended."""
    code: dict[str, str] = {}
    with watching_reads() if spec.decode and spec.decode.function else nullcontext(Reads()) as reads:
        yield code
    for record in reads.libraries:
        depend_on(record)
    code |= {str(path): file_sha256(path) for path in reads.own_files}


def _examined(card: Card, signature: Signature, accelerator: Accelerator | None = None) -> Examined:
    """On a machine that can run the file."""
    assert card.runtime is not None
    spec = card.spec
    path, metadata, given = spec.weights_path, signature.metadata, spec.input or InputSpec()
    ports = RUNTIMES[card.runtime].inputs_on_device(Path(path)) if signature.inputs is None else signature.inputs
    feed, declared_size = feed_for(ports, given.values, path)
    of_family = FAMILIES[spec.family].native if spec.family else None

    def recipe(usual: InputSpec | None) -> Recipe:
        found = (of_family or USUAL_RECIPE.corrected(usual)).corrected(scaling_of_type(feed)).corrected(given)
        if found.resize != "shortest_edge":
            return _sized(found, spec, declared_size, metadata.size)
        if any(declared_size):
            raise UserError(f"{path} takes images of one size, so it cannot have `resize: shortest_edge`.")
        sides = found if of_family and of_family.resize == found.resize else USUAL_SIDES
        return resized(dataclasses.replace(found, height=sides.height, width=sides.width), spec.image_size)

    card = replace(card, feed=feed, native=recipe(YOLOX if signature.takes_raw_pixels else None))
    samples = _samples(card, len(metadata.names or spec.class_names or ()) or None, accelerator)
    with _watching_own_code(spec) as code:  # a decoder may open its anchors only when it is called
        reading = reading_of(spec, signature, samples)
    declared = declared_input(signature, reading.decoding)
    native = recipe(declared or usual_input(signature, feed, reading.decoding, samples, not any(declared_size)))
    card = replace(
        card,
        code=code,
        layout=reading.layout,
        decoding=reading.decoding,
        tasks=reading.tasks,
        outputs=outputs_of(spec, signature, samples, reading.decoding),
        native=native,
        fixed_size=bool(any(declared_size) or (spec.image_size and native.resize != "shortest_edge")),
        has_free_size=not any(declared_size),
        cuts=replace(
            signature.cuts, score=signature.cuts.score or metadata.score_cut, boxes=_row_cap(reading.decoding, samples)
        ),
    )
    is_known = of_family or declared or replace(given, values={}) != InputSpec()
    assumed = (
        f"the file does not give its preprocessing, so {card.native.in_words()} is assumed: "
        "set `input`, or let `detbench init --model` find it"
    )
    has_size = any(declared_size) or spec.image_size or metadata.size or of_family or native.resize == "shortest_edge"
    card = replace(
        card,
        notes=_notes(card, signature, samples),
        warnings=[] if is_known else [assumed],
        assumed=[key for key, is_given in (("input", is_known), ("image_size", has_size)) if not is_given],
    )
    return Examined(card, without_background(metadata.names, reading.decoding, reading.classes), reading.classes)


def examine(spec: ModelSpec) -> Examined:
    """On this machine's CPU."""
    card, signature = _inspected(spec, "")
    if card.compiled_for:
        raise UserError(
            f"{spec.weights_path} is compiled for {card.compiled_for}. Give the file that it was compiled from, "
            "or write its entry by hand, for hardware with that `accelerator`."
        )
    return _examined(card, signature)


def _with_names(found: Examined) -> Card:
    spec = found.card.spec
    own = without_background(spec.class_names, found.card.decoding, found.classes)
    try:
        names, notes = class_names(replace(spec, class_names=own), found.names, found.classes)
    except UserError as error:
        if (outputs := found.card.outputs).known_by != "shapes":
            raise
        cause = f"Read as {outputs.taken_for}, {error}"
        raise not_understood(f"the outputs of {spec.weights_path}", outputs.listed, cause) from error
    return replace(found.card, class_names=names, notes=[*found.card.notes, *notes])


def describe_on_device(spec: ModelSpec, source_sha256: str, accelerator: Accelerator | None) -> Card:
    return _with_names(_examined(*_inspected(spec, source_sha256), accelerator))


def describe(spec: ModelSpec, source_sha256: str) -> Card:
    """The card of a file that only its device can open has no layout, until the step that runs there."""
    with _watching_own_code(spec) as code:
        if spec.decode and spec.decode.function:
            own_function(spec.decode.function, "decode")
    card, signature = _inspected(spec, source_sha256)
    is_left_to_device = card.compiled_for or RUNTIMES[card.runtime or ""].builds_on_device
    card = card if is_left_to_device else _with_names(_examined(card, signature))
    return replace(card, code=code | card.code)
