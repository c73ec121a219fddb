"""Which trial a job under load is in, and how long the rest will take."""

import time

from detbench.base.progress import Meter, rough_time, say_how_far

# A right guess takes a search two trials, and a wrong one three or four.
TRIALS_OF_A_SEARCH = 2.5


class Forecast(Meter):
    """It can tell no time until it is told what to `expect`, which takes Offline's rate."""

    def __init__(self) -> None:
        super().__init__(0, "images")
        self._began = self._trial_ends = time.monotonic()
        self._trial, self._phases = "checking the workers", dict[str, tuple[float, float]]()

    def expect(self, phases: dict[str, tuple[float, float]]) -> None:
        """Those that are to come, in order: how many trials each takes, and how many seconds a trial."""
        self._phases = dict(phases)

    def begin(self, phase: str, load: str = "", seconds: float | None = None) -> None:
        self._trial = f"{phase}{load and f' at {load}'}"
        if phase in self._phases:
            names = list(self._phases)
            trials, usual = self._phases[phase]
            self._trial_ends = time.monotonic() + (seconds or usual)
            later = {name: self._phases[name] for name in names[names.index(phase) + 1 :]}
            # A search that has gone on for longer than was expected is as likely as not to go on.
            self._phases = {phase: (max(trials - 1, 0.5 * (trials % 1 > 0)), seconds or usual)} | later
        self.say()

    def say(self, detail: str = "") -> None:
        if not self._phases:
            return say_how_far(self._trial)
        now = time.monotonic()
        left = max(0.0, self._trial_ends - now) + sum(trials * seconds for trials, seconds in self._phases.values())
        so_far = now - self._began
        say_how_far(f"{so_far:,.0f} of {so_far + left + 1:,.0f} s, {self._trial}, about {rough_time(left)} left")
