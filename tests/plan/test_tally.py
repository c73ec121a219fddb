import pytest

from detbench.plan.scheduling.tally import DueJob, Tally, rough_time


def tally_of(**jobs):
    return Tally({name: DueJob(name.rstrip("0123456789"), name, after) for name, after in jobs.items()})


def run(tally, name, start, end, has_failed=False):
    tally.start(name, "", start)
    tally.end(name, end, has_failed)


def test_the_time_left_follows_each_rule_and_how_many_jobs_run_at_once():
    tally = tally_of(predict1=(), predict2=(), score1=(), score2=(), predict3=(), score3=())
    assert tally.sentence(0) == "0 of 6 jobs done"
    for name, start, end in (("predict1", 0, 100), ("predict2", 0, 100), ("score1", 100, 110), ("score2", 100, 110)):
        run(tally, name, start, end)
    assert tally.seconds_left(110) == pytest.approx(55)
    assert tally.sentence(110) == "4 of 6 jobs done, about 1 min left"


def test_a_running_jobs_own_count_outweighs_its_rule():
    tally = tally_of(train1=(), train2=())
    run(tally, "train1", 0, 10)
    tally.start("train2", "", 10)
    tally.running["train2"].share_done = 0.1
    assert tally.seconds_left(70) == pytest.approx(540)


def test_a_failure_costs_no_time_for_the_jobs_after_it_until_it_is_retried():
    tally = tally_of(export1=(), export2=(), predict2=("export2",), score2=("predict2",))
    run(tally, "export1", 0, 10)
    run(tally, "export2", 10, 10, has_failed=True)
    assert tally.seconds_left(10) == 0 and "1 of 4 jobs done, 1 failed" in tally.sentence(10)
    tally.start("export2", "", 10)
    assert tally.seconds_left(10) == pytest.approx(30) and "failed" not in tally.sentence(10)


def test_a_plan_that_may_grow_says_so():
    tally = Tally({"fetch1": DueJob("fetch", ""), "read": DueJob("read", "", reads=True)})
    run(tally, "fetch1", 0, 20)
    assert tally.sentence(20) == "1 of 2+ jobs done, at least 20 s left"
    run(tally, "read", 20, 21, has_failed=True)
    assert tally.sentence(21).startswith("1 of 2 jobs done, 1 failed")
    assert list(map(rough_time, (0, 600, 7200))) == ["5 s", "10 min", "2.0 h"]
