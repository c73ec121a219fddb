"""How much load each of LoadGen's scenarios is given."""

import math
import time

import numpy as np

from detbench.measure.load.loadgen import LoadGen
from detbench.measure.load.search import Queue, most_that_hold
from detbench.measure.load.workers import Workers
from detbench.measure.steps import ThroughputRow

PILOT_SHARE = 0.1
# An Offline trial that ends too soon is invalid, and is repeated at the rate that it showed.
OFFLINE_SLACK, OFFLINE_TRIES, FEWEST_OFFLINE_ROUNDS = 1.2, 4, 4
# Server's rates, in tenths of Offline's. A lower one would take minutes to gather its queries.
FEWEST_TENTHS, MOST_TENTHS = 3, 9
# LoadGen must be 99% sure of a p95, which in a short trial takes about this percentile.
SURE_PERCENTILE = 98.5
MODELLED_QUERIES = 2000
DEFAULT_LIMIT_IN_P95S, LEAST_DEFAULT_LIMIT_MS = 5, 15.0


def _pilot_rate(workers: Workers, seconds: float) -> float:
    count = workers.batch_size * workers.count
    while True:
        start = time.perf_counter()
        workers.detect(count)
        if (taken := time.perf_counter() - start) >= seconds:
            return count / taken
        count *= 2


def offline(loadgen: LoadGen, workers: Workers, seconds: float) -> ThroughputRow:
    """In whole rounds, each a full batch for every worker."""
    one_round, rate = workers.batch_size * workers.count, _pilot_rate(workers, PILOT_SHARE * seconds)
    for attempt in range(1, OFFLINE_TRIES + 1):
        rounds = math.ceil(OFFLINE_SLACK**attempt * seconds * rate / one_round)
        row = loadgen.offline(one_round * max(rounds, FEWEST_OFFLINE_ROUNDS))
        if row.valid:
            break
        rate = row.images_per_s or rate
    return row


def default_limit_ms(single_stream: ThroughputRow) -> float:
    assert single_stream.p95_ms
    return max(LEAST_DEFAULT_LIMIT_MS, float(math.ceil(DEFAULT_LIMIT_IN_P95S * single_stream.p95_ms)))


def likely_tenths(queue: Queue, limit_ms: float) -> int:
    """Of Offline's rate: the most that Server holds in the model of the queue."""
    gaps = np.random.default_rng(0).exponential(10 / queue.images_per_s, MODELLED_QUERIES)

    def holds(tenths: int) -> bool:
        return bool(1000 * np.percentile(queue.latencies(gaps.cumsum() / tenths), SURE_PERCENTILE) <= limit_ms)

    return most_that_hold(holds, FEWEST_TENTHS, FEWEST_TENTHS, MOST_TENTHS)


def server(loadgen: LoadGen, queue: Queue, limit_ms: float) -> ThroughputRow:
    """The valid trial at the highest rate, or else the invalid one at the lowest."""
    rows = {}

    def holds(tenths: int) -> bool:
        rows[tenths] = loadgen.server(queue.images_per_s * tenths / 10, limit_ms)
        return bool(rows[tenths].valid)

    tenths = most_that_hold(holds, likely_tenths(queue, limit_ms), FEWEST_TENTHS, MOST_TENTHS)
    return rows[max(tenths, FEWEST_TENTHS)]
