"""Step: time runs against each other, in short turns on the same images."""

import itertools
import random
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from detbench.base.locks import taking_turns
from detbench.base.progress import Meter
from detbench.data.images.image_table import listed_images
from detbench.data.images.rows import ImageRow
from detbench.jobs.steps import SKIPPED
from detbench.measure.head_to_head.entrant import Entrant, LiveEntrant
from detbench.measure.head_to_head.rounds import half_widths, paces_in_rounds
from detbench.measure.head_to_head.seating import Memory, seat, usable_memory
from detbench.measure.head_to_head.steps import HeadToHead, HeadToHeadSettings, Heat, entrant_id
from detbench.measure.health import Watch
from detbench.measure.machine import MACHINE_LOCK
from detbench.measure.steps import TIME

TIMED_IN_A_TURN = 2
FEWEST_ROUNDS, MOST_ROUNDS = 5, 2000
# Fewer rounds may agree by chance.
FEWEST_ROUNDS_TO_STOP_EARLY = 20
TIGHT_ENOUGH = 0.01
# The rest is for starting and warming the processes.
SHARE_OF_OWN_TIME = 0.85
TOO_LARGE = "it does not fit in memory beside any other run"

Turn = Callable[[list[str]], list[float]]


def run_rounds(turns: Sequence[Turn], paths: list[str], seconds: float, seed: int) -> list[list[list[float]]]:
    """A turn begins with the last round's last image, untimed, to bring the entrant back into the caches."""
    order, images = random.Random(seed), itertools.cycle(paths)
    rounds: list[list[list[float]]] = []
    meter, started, given = Meter(0, "rounds"), time.monotonic(), paths[-1:]
    next_look = FEWEST_ROUNDS_TO_STOP_EARLY
    while len(rounds) < MOST_ROUNDS:
        given = [given[-1], *itertools.islice(images, TIMED_IN_A_TURN)]
        times = {index: turns[index](given)[1:] for index in order.sample(range(len(turns)), len(turns))}
        rounds.append([times[index] for index in sorted(times)])
        meter.update(1)
        after_another = (time.monotonic() - started) * (1 + 1 / len(rounds))
        if len(rounds) >= FEWEST_ROUNDS and after_another > seconds:
            break
        if len(rounds) == next_look:
            if half_widths(paces_in_rounds(rounds).errors).max() <= TIGHT_ENOUGH:
                break
            next_look += next_look // 4
    return rounds


def _run_heat(entrants: list[Entrant], sample: list[ImageRow], seconds: float, seed: int) -> Heat:
    with ExitStack() as stack:
        live = [stack.enter_context(LiveEntrant(entrant, sample)) for entrant in entrants]
        for entrant in live:
            entrant.wait_until_warm()
        started = time.time()
        with Watch("cpu", entrants[0].timing.threads, [entrant.pid for entrant in live]) as watch:
            ms = run_rounds([entrant.take_turn for entrant in live], [row.path for row in sample], seconds, seed)
    return Heat([entrant.id for entrant in entrants], ms, started, watch.is_busy)


def _own_seconds(entrants: list[Entrant]) -> float:
    return sum(one.mean_ms * (one.timing.warmup + len(one.timing.samples)) for one in entrants) / 1000


def run(
    output: Path, settings: HeadToHeadSettings, *, timing: list[Path], artifact: list[Path], dataset: Path, images: Path
) -> HeadToHead:
    skipped = {folder: (folder / SKIPPED).read_text("utf-8") for folder in timing if (folder / SKIPPED).exists()}
    entrants = [
        Entrant(entrant_id(folder), folder.name, artifact[index], TIME.read(folder))
        for folder, index in zip(timing, settings.artifact_of, strict=True)
        if folder not in skipped
    ]
    heats: list[Heat] = []
    if len(entrants) > 1:
        sample, seconds = listed_images(dataset, images), settings.seconds or SHARE_OF_OWN_TIME * _own_seconds(entrants)
        with taking_turns(MACHINE_LOCK, "another run's timing"):
            room = usable_memory(entrants[0].timing.setup.hardware.device)
            seats = seat([Memory.used_by(entrant.timing) for entrant in entrants], room)
            fields = [[entrants[index] for index in heat] for heat in seats]
            costs = list(map(_own_seconds, fields))
            for field, cost in zip(fields, costs, strict=True):
                heats.append(_run_heat(field, sample, seconds * cost / sum(costs), settings.seed))
    seated = {id for heat in heats for id in heat.entrants}
    left_out = {entrant.id: TOO_LARGE for entrant in entrants if entrant.id not in seated and len(entrants) > 1}
    return HeadToHead(heats, left_out | {entrant_id(folder): why for folder, why in skipped.items()}, settings.method)
