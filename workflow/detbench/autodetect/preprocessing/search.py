"""Finds how a model is best fed and read. Its own convention stays unless another candidate is clearly better."""

import math
from dataclasses import dataclass, replace

import numpy as np

from detbench.autodetect.preprocessing.candidates import RESPECTS, Candidate, coarse_candidates, fine_candidates
from detbench.autodetect.preprocessing.runner import Runner
from detbench.autodetect.preprocessing.trials import Trial, score_trial
from detbench.base.digests import seeded_order
from detbench.data.boxes import DetectionRows, as_rows
from detbench.data.dataset import Dataset
from detbench.models.card import Card, InputSpec
from detbench.models.detections import Detections
from detbench.scoring.coco.classes import labels_of
from detbench.scoring.diagnosis.causes import CLEAR_OF_ZERO
from detbench.scoring.diagnosis.probe import finds_objects, landings, top_scoring_rows

# A model of YOLOv8n's parameters and pixels gets `USUAL_IMAGES`. No clock decides, or the choice would vary with load.
USUAL_COST, USUAL_IMAGES = 3.2e6 * 640**2, 48
FEWEST_IMAGES, MOST_IMAGES = 8, 64
FEWEST_COARSE, COARSE_SHARE = 3, 1 / 6
NEARLY = 0.8
# The sum of IoUs for each image, below which hits may be chance.
LEAST_OVERLAP = 0.2
# A model can prefer another channel order than it was trained with by a few per cent, and do so on every sample.
LEAST_GAIN = 1.08
# With this gain, no interval is needed.
PLAIN_GAIN, PLAIN_POINTS = 2, 0.05


@dataclass(frozen=True)
class SearchResult:
    """`maps` has each candidate's mAP on the model's own classes, as a fraction."""

    own: Candidate
    chosen: Candidate
    maps: dict[Candidate, float]
    finds_objects: bool

    @property
    def runner_up(self) -> Candidate | None:
        return max((one for one in self.maps if one != self.chosen), key=self.maps.__getitem__, default=None)


def _top_scoring(data: Dataset, found: list[Detections]) -> DetectionRows:
    rows = as_rows(found)
    return rows.take(top_scoring_rows(rows.image, rows.score, data.truth))


def _overlap(data: Dataset, found: list[Detections]) -> float:
    """With any label, whatever the classes, which may not be known yet."""
    rows = _top_scoring(data, found)
    return landings(rows.image, rows.box, data.truth).total_overlap if len(rows) else 0.0


def _is_clearly_better(trial: Trial, other: Trial) -> bool:
    if trial.map >= max(PLAIN_GAIN * other.map, other.map + PLAIN_POINTS):
        return True
    return trial.map > LEAST_GAIN * other.map and trial.is_clearly_better_than(other)


def _sample(data: Dataset, count: int) -> Dataset:
    return data.where(np.isin(data.files, seeded_order(data.files, seed=0)[:count]))


def _image_count(card: Card) -> int:
    cost = max(1, card.parameters) * card.native.height * card.native.width
    return min(max(round(USUAL_IMAGES * math.sqrt(USUAL_COST / cost)), FEWEST_IMAGES), MOST_IMAGES)


class Search:
    """`data` holds labelled images only, of which `images` are tried. The card needs no class names.

    If it `believes_file`, a recipe that the file declares is kept as soon as it finds the objects of a few images.
    """

    def __init__(self, card: Card, data: Dataset, believes_file: bool = False) -> None:
        count = _image_count(card)
        self._card, self._runner, self._working = card, Runner(card), Candidate(card.native)
        self.images = few = _sample(data, max(FEWEST_COARSE, round(count * COARSE_SHARE)))
        is_declared = believes_file and not card.assumed and card.outputs.known_by != "shapes"
        self.is_settled = is_declared and finds_objects(_top_scoring(few, self.found()), few.truth, few.sizes)
        if not self.is_settled:
            self._working = self._working_candidate(few)
        # Classes that the names do not match are told by where their boxes land, which takes more images.
        if not self.is_settled or (labels_of(data.class_names, {}, card.class_names) < 0).any():
            self.images = _sample(data, count)

    def _working_candidate(self, few: Dataset) -> Candidate:
        """The first whose boxes lie on labels about as well as any's. Where none's do, the card's own."""
        found = self._runner.run(coarse_candidates(self._card), few.images)
        overlaps = {candidate: _overlap(few, boxes) for candidate, boxes in found.items()}
        least = max(NEARLY * max(overlaps.values()), LEAST_OVERLAP * len(few.images))
        return next((candidate for candidate, overlap in overlaps.items() if overlap >= least), next(iter(overlaps)))

    def found(self, candidate: Candidate | None = None) -> list[Detections]:
        """By default, in a way that is good enough to tell its classes by."""
        (found,) = self._runner.run([candidate or self._working], self.images.images).values()
        return found

    def choose(self, class_names: list[str], renaming: dict[str, str]) -> SearchResult:
        """On the labels of the classes that it has, so that a model of few classes is not taken for a broken one."""
        card, truth, trials = self._card, self.images.truth, dict[Candidate, Trial]()
        own_labels = np.isin(truth.label, labels_of(class_names, renaming, self.images.class_names))
        data = replace(self.images, truth=truth.take(own_labels))

        def best_with(candidates: list[Candidate]) -> Candidate:
            for candidate, found in self._runner.run(
                [one for one in candidates if one not in trials], data.images
            ).items():
                named = [boxes.take(boxes.labels < len(class_names)) for boxes in found]
                trials[candidate] = score_trial(data, named, class_names, renaming)
            return max(trials, key=lambda candidate: trials[candidate].map)

        own, base = Candidate(card.native), self._working.fed(InputSpec(channels="bgr" if card.native.bgr else "rgb"))
        best = best_with([own] if self.is_settled else [own, *fine_candidates(card, base), self._working])
        if card.assumed or _is_clearly_better(trials[best], trials[own]):
            for vary in RESPECTS:
                best = best_with(vary(card, best))
        chosen = best if any(_is_clearly_better(trial, trials[own]) for trial in trials.values()) else own
        top_scoring = _top_scoring(self.images, self.found(chosen))
        works = self.is_settled or trials[chosen].map >= CLEAR_OF_ZERO or finds_objects(top_scoring, truth, data.sizes)
        return SearchResult(own, chosen, {candidate: trial.map for candidate, trial in trials.items()}, works)
