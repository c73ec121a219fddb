import pytest

from detbench.base.errors import UserError
from detbench.data.splitting.groups import join, key_values
from detbench.data.steps import GroupRule


def grouped(key, values):
    return join(len(values), [key_values(GroupRule(**key), values, {"time": values})]).tolist()


@pytest.mark.parametrize(
    "times",
    [
        ["2024-01-31T10:01:00", "2024-01-31 10:09", "2024-01-31T11:11:00+01:00"],
        ["31.01.2024 10:01", "31.01.2024 10:09", "01.02.2024 10:01"],
        ["1/31/2024 1:01 PM", "1/31/2024 13:09", "2/1/2024 1:01 PM"],
        ["31 Jan 2024 10:01", "Jan 31, 2024 10:09", "31 Jan 2024 10:11"],
    ],
)
def test_time_windows_in_any_spelling(times):
    assert grouped({"column": "Time", "window": "10min"}, times) == [0, 0, 1]


def test_an_ambiguous_date_needs_its_format():
    times = ["01/02/2024", "02/02/2024", "01/03/2024"]
    with pytest.raises(UserError, match=r"01/02/2024.*time_format"):
        grouped({"column": "time", "window": "7D"}, times)
    assert grouped({"column": "time", "window": "7D", "time_format": "%d/%m/%Y"}, times) == [0, 0, 1]


def test_patterns_and_blocks_of_frames():
    files = ["x/a-1.jpg", "x/a-49.jpg", "x/a-50.jpg", "x/b-2.jpg"]
    assert grouped({"pattern": r"^(\w)-"}, files) == [0, 0, 0, 1]
    assert grouped({"pattern": r"^(\w)-(\d+)", "block": 50}, files) == [0, 0, 1, 2]
    with pytest.raises(UserError, match=r"no group for 1 images: x/b-2\.jpg"):
        grouped({"pattern": "(a)"}, files)


def test_two_spellings_in_file_names_are_one_group():
    assert grouped({"pattern": "^(.*)_"}, ["café_1.jpg", "Cafe\u0301_2.jpg", "cafe_3.jpg"]) == [0, 0, 1]


@pytest.mark.parametrize(
    "frames",
    [
        ["999", "1000", "1001.0"],
        ["999.5", "1,000", "1,049.25"],
        ["999,5", "1.000", "1.049,25"],
        ["999", "1\u202f000", "1'001"],
        ["999,999", "1,000,000", "1,000,049"],
        ["49.999", "50.000", "51.125"],
        ["0,125", "50,000", "51,125"],
    ],
)
def test_blocks_of_numbers_in_any_locale(frames):
    assert grouped({"column": "time", "block": 50}, frames) == [0, 1, 1]


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (["999", "1,000"], "1,000 could be 1000 or 1"),
        (["999", "7.500"], "7.500 could be 7500 or 7.5"),
        (["0.5", "0,5"], "0.5 has a decimal point and 0,5 a decimal comma"),
        (["1", "inf"], "`inf` is not a number"),
        (["1", "1e999"], "`1e999` is not a number"),
    ],
)
def test_numbers_that_are_unclear_are_named(frames, message):
    with pytest.raises(UserError, match=f"column `time`: {message}"):
        grouped({"column": "time", "block": 50}, frames)


def test_several_keys_chain_together():
    assert join(4, [["p", "p", "q", "r"], ["x", "y", "y", "z"]]).tolist() == [0, 0, 0, 1]
