import pytest

from detbench.base.progress import rough_time
from detbench.measure.load.forecast import Forecast
from detbench.running.progress import DueJob, RunProgress


def tally_of(**jobs):
    return RunProgress({name: DueJob(name.rstrip("0123456789"), name, after) for name, after in jobs.items()})


def run(progress, name, start, end, has_failed=False):
    progress.start(name, "", start)
    progress.end(name, end, has_failed)


def test_the_time_left_follows_each_rule_and_how_many_jobs_run_at_once():
    progress = tally_of(predict1=(), predict2=(), score1=(), score2=(), predict3=(), score3=())
    assert progress.sentence(0) == "0 of 6 jobs done"
    for name, start, end in (("predict1", 0, 100), ("predict2", 0, 100), ("score1", 100, 110), ("score2", 100, 110)):
        run(progress, name, start, end)
    assert progress.seconds_left(110) == pytest.approx(55)
    assert progress.sentence(110) == "4 of 6 jobs done, about 1 min left"


def test_a_running_jobs_own_count_outweighs_its_rule():
    progress = tally_of(train1=(), train2=())
    run(progress, "train1", 0, 10)
    progress.start("train2", "", 10)
    progress.running["train2"].share_done = 0.1
    assert progress.seconds_left(70) == pytest.approx(540)


def test_a_failure_costs_no_time_for_the_jobs_after_it_until_it_is_retried():
    progress = tally_of(export1=(), export2=(), predict2=("export2",), score2=("predict2",))
    run(progress, "export1", 0, 10)
    run(progress, "export2", 10, 10, has_failed=True)
    assert progress.seconds_left(10) == 0 and "1 of 4 jobs done, 1 failed" in progress.sentence(10)
    progress.start("export2", "", 10)
    assert progress.seconds_left(10) == pytest.approx(30) and "failed" not in progress.sentence(10)


def test_a_plan_that_may_grow_says_so():
    progress = RunProgress({"fetch1": DueJob("fetch", ""), "read": DueJob("read", "", reads=True)})
    run(progress, "fetch1", 0, 20)
    assert progress.sentence(20) == "1 of 2+ jobs done, at least 20 s left"
    run(progress, "read", 20, 21, has_failed=True)
    assert progress.sentence(21).startswith("1 of 2 jobs done, 1 failed")
    assert list(map(rough_time, (0, 600, 7200))) == ["5 s", "10 min", "2.0 h"]


def test_jobs_under_load_are_not_guessed_from_short_ones_but_from_the_one_that_runs():
    progress = tally_of(score1=(), throughput1=(), throughput2=())
    run(progress, "score1", 0, 30)
    assert "at least 1 min left" in progress.sentence(30)
    progress.start("throughput1", "", 30)
    progress.running["throughput1"].share_done, progress.running["throughput1"].counted = 0.1, 50
    assert progress.seconds_left(60) == pytest.approx(370) and "about 6 min left" in progress.sentence(60)


def test_a_job_under_load_counts_down_its_trials(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    forecast = Forecast()
    forecast.begin("Offline")
    clock[0] = 12
    forecast.expect({"SingleStream": (1, 20), "cameras": (2.5, 40)})
    for phase, load, seconds in (("SingleStream", "", 20), *(("cameras", "3", 40),) * 3):
        forecast.begin(phase, load, seconds)
        clock[0] += seconds
    assert capsys.readouterr().err.splitlines() == [
        "Offline",
        "12 of 133 s, SingleStream, about 2 min left",
        "32 of 133 s, cameras at 3, about 2 min left",
        "72 of 133 s, cameras at 3, about 1 min left",
        "112 of 173 s, cameras at 3, about 1 min left",
    ]
