"""From the rounds of groups to ratios, and from those to the Pareto front."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detbench.measure.head_to_head.rounds import half_widths
from detbench.measure.steps import TimingGroup
from detbench.results.gather.timing_groups import link
from detbench.results.rows import PaceRow
from measure.test_head_to_head import simulated
from report.test_findings import findings, run

TRUE_MS = {"a": 10, "b": 20, "c": 15, "d": 40, "e": 5}


def group(names, started, slowness=1.0):
    ms = slowness * simulated(started, [TRUE_MS[name] for name in names], bursts=0)
    return TimingGroup(list(names), ms.tolist(), started)


def half_width(placed, a, b):
    return half_widths(np.array([placed[a].pace[1:], placed[b].pace[1:]]))[0, 1]


@pytest.mark.parametrize("fields", [("ab", "bc", "cde"), ("ab", "cd", "bde"), ("abc", "de", "ec", "ad")])
def test_linked_heats_give_true_ratios_on_a_machine_whose_speed_has_changed(fields):
    groups = [group(names, number, slowness=1 + number) for number, names in enumerate(fields)]
    placed, first = link(groups[::-1]), link(groups[:1])
    assert len({one.scale for one in placed.values()}) == 1
    for a, b in itertools.combinations(TRUE_MS, 2):
        error = placed[a].pace[0] - placed[b].pace[0] - np.log(TRUE_MS[a] / TRUE_MS[b])
        assert abs(error) < half_width(placed, a, b) < 0.08
    assert placed["a"].pace[0] == first["a"].pace[0]
    assert half_width(placed, "a", "b") == pytest.approx(half_width(first, "a", "b"))


def test_a_link_adds_the_doubt_of_both_heats_and_heats_with_no_run_in_common_stay_apart():
    placed = link([group("ab", 0), group("bc", 1), group("de", 2)])
    both = np.hypot(half_width(placed, "a", "b"), half_width(placed, "b", "c"))
    assert half_width(placed, "a", "c") == pytest.approx(both)
    assert placed["a"].scale == placed["c"].scale != placed["d"].scale == placed["e"].scale


def paired(*runs, doubt=0.03, **more):
    """Each run is a name, mAP, own ms and head-to-head ms. Any two differ by `doubt`."""
    rows = [run(name, score, own, head_to_head_ms=ms) for name, score, own, ms in runs]
    errors = doubt / np.sqrt(2) * np.eye(len(rows))
    paces = {row.key: [PaceRow("one", 20, list(own))] for row, own in zip(rows, errors, strict=True)}
    return findings(*rows, paces={row.key: paces[row.key] for row in rows if row.head_to_head_ms}, **more)


def front_of(*runs, **more):
    (only,) = paired(*runs, **more).fronts()
    return only


def test_no_copy_is_called_the_fastest():
    copies = ("a", 0.3, 10, 20.2), ("b", 0.3, 16, 20.0), ("c", 0.3, 13, 20.4)
    assert front_of(*copies).sentences == [
        "b (30.0 mAP, 20.0 ms), a (30.0 mAP, 20.2 ms), c (30.0 mAP, 20.4 ms) are equally accurate, and about as fast."
    ]
    assert "b, a, c are about as fast." in front_of(*copies, ("big", 0.4, 50, 50)).sentences
    assert not any("head to head" in warning.text for warning in paired(*copies).warnings())


def test_the_front_follows_the_turns_and_not_the_own_timings():
    lucky, good = ("lucky", 0.3, 10, 25), ("good", 0.4, 15, 20)
    assert front_of(lucky, good).sentences == ["good (40.0 mAP, 20.0 ms) is both the fastest and the most accurate."]
    assert front_of(("lucky", 0.3, 10, 19.8), good).sentences == [
        "good (40.0 mAP, 20.0 ms) is the most accurate, and no run is clearly faster.",
        "lucky is about as fast as good, and scores lower. It takes 0.99 times as long (0.96 to 1.02).",
    ]


def test_one_run_outside_the_heats_puts_all_on_their_own_timings_and_says_so():
    found = paired(("lucky", 0.3, 10, 25), ("good", 0.4, 15, 20), ("huge", 0.5, 90, None))
    assert [item.ms for item in next(found.fronts()).runs] == [10, 15, 90]
    assert any("were not all timed head to head" in warning.text for warning in found.warnings())


@given(st.lists(st.tuples(st.sampled_from([0.2, 0.3, 0.3003, 0.4, 0.5]), st.floats(10, 11.5)), min_size=2, max_size=8))
def test_every_run_off_the_front_is_beaten_by_one_on_it_and_none_on_it_is_beaten(figures):
    (speeds,) = paired(*((f"m{index}", score, 1, ms) for index, (score, ms) in enumerate(figures))).speeds.values()
    front = list(itertools.chain(*speeds.front(speeds.runs)))

    def beats(a, b):
        return not speeds.is_faster(b, a) if a.map > b.map + 0.001 else a.map > b.map - 0.001 and speeds.is_faster(a, b)

    assert all(any(beats(best, own) for best in front) != (own in front) for own in speeds.runs)
