"""How far a run has come, and how long the rest will take."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean

from detbench.base.progress import rough_time

# Other jobs say nothing of how long these take.
OPEN_ENDED = ("throughput", "train")


@dataclass(frozen=True)
class DueJob:
    """`after` names the jobs that it waits for. More are planned once one that `reads` a dataset or model has run."""

    rule: str
    label: str
    after: tuple[str, ...] = ()
    reads: bool = False


@dataclass
class Running:
    """`share_done` is as of `counted`, or of now if that is not known."""

    started: float
    share_done: float = 0.0
    detail: str = ""
    counted: float | None = None

    def whole_seconds(self, now: float) -> float:
        return ((self.counted or now) - self.started) / self.share_done


@dataclass
class RunProgress:
    """Jobs are named by their logs. In `due`, each comes after those that it waits for."""

    due: dict[str, DueJob] = field(default_factory=dict)
    running: dict[str, Running] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    failed: set[str] = field(default_factory=set)
    began: float | None = None

    def start(self, name: str, rule: str, now: float) -> None:
        self.due.setdefault(name, DueJob(rule, rule.replace("_", " ")))
        self.failed.discard(name)
        self.running[name] = Running(now)
        self.began = now if self.began is None else self.began

    def end(self, name: str, now: float, has_failed: bool) -> None:
        if (job := self.running.pop(name, None)) and has_failed:
            self.failed.add(name)
        elif job:
            self.seconds[name] = now - job.started

    def _waiting(self) -> list[DueJob]:
        """Less those that a failure keeps from running."""
        lost, waiting = set(self.failed), []
        for name, job in self.due.items():
            if not lost.isdisjoint(job.after):
                lost.add(name)
            elif not (name in lost or name in self.seconds or name in self.running):
                waiting.append(job)
        return waiting

    def _usual(self, now: float) -> dict[str, float]:
        """For each rule, what its jobs took or, until one has ended, what those that run expect to take."""
        ended, expected = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list)
        for name, seconds in self.seconds.items():
            ended[self.due[name].rule].append(seconds)
        for name, job in self.running.items():
            if job.share_done:
                expected[self.due[name].rule].append(job.whole_seconds(now))
        return {rule: fmean(own) for rule, own in (expected | ended).items()}

    def seconds_left(self, now: float) -> float | None:
        """A job is taken to last as long as those of its rule, or else as all others. None until one has ended."""
        if not self.seconds or self.began is None:
            return None
        mean = fmean(self.seconds.values())
        usual = defaultdict(lambda: mean, self._usual(now))
        worked, remainders = sum(self.seconds.values()), [0.0]
        for name, job in self.running.items():
            so_far = now - job.started
            whole = job.whole_seconds(now) if job.share_done else usual[self.due[name].rule]
            worked += so_far
            remainders.append(max(0.0, whole - so_far))
        work_left = sum(remainders) + sum(usual[job.rule] for job in self._waiting())
        # As many jobs will run at once as have so far.
        return max(*remainders, work_left * (now - self.began) / max(worked, 1e-9))

    def sentence(self, now: float) -> str:
        to_come, usual = [*self._waiting(), *map(self.due.__getitem__, self.running)], self._usual(now)
        may_grow = any(job.reads for job in to_come)
        is_open = may_grow or any(job.rule in OPEN_ENDED and job.rule not in usual for job in to_come)
        text = f"{len(self.seconds):,} of {len(self.due):,}{'+' if may_grow else ''} jobs done"
        text += f", {len(self.failed):,} failed" if self.failed else ""
        if (left := self.seconds_left(now)) is None:
            return text
        return f"{text}, {'at least' if is_open else 'about'} {rough_time(left)} left"
