"""Detections in memory, taken through scoring, the verdict and the gate with no workflow around them."""

import tempfile
from pathlib import Path

import numpy as np

from detbench.report.about import About, DatasetFacts
from detbench.report.gates import regression_gate
from detbench.report.judging.judge import judge
from detbench.report.judging.requirements import Requirements
from detbench.report.relations import relate
from detbench.report.rows import Run
from detbench.report.run_key import RunKey
from detbench.report.store import Results
from detbench.report.tables import OnDisk
from detbench.scoring.class_matches import MATCHES, Sample
from detbench.scoring.class_thresholds import class_thresholds
from detbench.scoring.goals import Goal
from detbench.scoring.intervals import KEPT_OF_PARTS, Resampling, resamples_of
from detbench.scoring.matching import Matcher
from detbench.scoring.metrics import mean_ap
from detbench.scoring.part_resamples import of_classes
from detbench.scoring.step import class_rows
from detbench.scoring.subgroups import Subgroups

CONF = 0.25


class Gated:
    """`groups` numbers each image's."""

    def __init__(self, folder, truth, groups, names, **stated):
        self._folder, self._truth, self._groups, self._names = folder, truth, groups, names
        facts = DatasetFacts(False, False, False, split="all", images=len(groups), groups=int(groups.max()) + 1)
        self.results = Results(About({}, {}, "", None, {"data": facts}, None, Requirements(**stated), 0, False))
        self.runs = {}

    def _subgroups(self, matcher, attributes):
        subgroups = Subgroups(matcher, self._groups, KEPT_OF_PARTS, 0)
        for attribute, values in attributes.items():
            for value in np.unique(values):
                subgroups.add_images(attribute, str(value), values == value)
        subgroups.add_sizes()
        return subgroups.rows(), subgroups.resamples()

    def add(self, name, found, attributes=None, subgroups_of=None, ms=None):
        """In place of any run of that name. Without `ms` it is a predictions file."""
        key = RunKey("data", name, "native", "plain", "local") if ms else RunKey("data", name)
        results, groups, names = self.results, self._groups, self._names
        matcher = Matcher(self._truth, found, len(names), 100)
        sample, folder = Sample(matcher.match_area(), groups), Path(tempfile.mkdtemp(dir=self._folder))
        sample.save(folder, names)
        results.matches[key], results.per_class[key] = OnDisk(folder / MATCHES), class_rows(sample, names, CONF)
        results.thresholds[key] = class_thresholds(sample, None, dict.fromkeys(names, Goal()), CONF, 0).classes
        results.subgroups[key], parts = self._subgroups(matcher, attributes) if attributes else ([], [])
        if other := self.runs.get(subgroups_of):
            results.subgroups[key] = results.subgroups[other.key]
            parts = [row for row in results.part_resamples[other.key] if row.attribute]
        if estimate := Resampling(groups, KEPT_OF_PARTS, 0, quiet=True).estimate(sample.matches):
            results.resamples[key] = [resamples_of(estimate)]
            parts += of_classes(estimate, sample.matches, names, groups, 0)
        results.part_resamples[key] = parts
        timing = {"total_ms": ms, "inference_ms": ms, "total_p50_ms": ms, "total_p95_ms": ms}
        self.runs[name] = Run(key=key, kind="model", images=len(groups), map=mean_ap(sample.matches), **timing)
        return self.runs[name]

    def judge(self, *names):
        self.results.comparison = [self.runs[name] for name in names]
        relate(self.results)
        judge(self.results, self.results.about)
        return self.results

    def gate(self, candidate, against, margin=None, **options):
        results = self.judge(candidate, against)
        return regression_gate(results, self.runs[candidate], self.runs[against], margin, 0.1, **options)
