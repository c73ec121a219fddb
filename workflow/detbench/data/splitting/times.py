"""Timestamps as people write them."""

import re

import pandas as pd

from detbench.base.errors import UserError

_DAY_AND_MONTH = re.compile(r"\s*(\d{1,2})[./-](\d{1,2})[./-]\d{2,4}")


def _day_comes_first(values: list[str], where: str) -> bool:
    pairs = [(int(found[1]), int(found[2]), value) for value in values if (found := _DAY_AND_MONTH.match(value))]
    day_first, month_first = any(pair[0] > 12 for pair in pairs), any(pair[1] > 12 for pair in pairs)
    unclear = [value for first, second, value in pairs if first != second]
    if unclear and day_first == month_first:
        raise UserError(
            f"{where}: in {unclear[0]} the day could come before or after the month. "
            'Write dates as 2024-01-31, or set `time_format`, such as "%d/%m/%Y %H:%M".'
        )
    return day_first


def window_numbers(values: list[str], window: str, time_format: str | None, where: str) -> list[int]:
    """For each timestamp, the number of the window of that length, counted from 1970, that it falls in."""
    try:
        length = pd.Timedelta(window)
    except ValueError:
        length = pd.Timedelta(0)
    if not length >= pd.Timedelta("1ms"):
        raise UserError(f"`window: {window}` is not a duration. Write it as 30s, 10min, 2h or 1D.")
    if not time_format and (
        bare := next((value for value in values if re.fullmatch(r"[\d.,]+", value) and value.count(".") < 2), None)
    ):
        raise UserError(f"{where}: {bare} is a bare number. Set `time_format`, or use `block` in its own unit.")
    day_first = not time_format and _day_comes_first(values, where)
    times = pd.to_datetime(
        pd.Series(values), format=time_format or "mixed", dayfirst=day_first, utc=True, errors="coerce"
    )
    if times.isna().any():
        raise UserError(f"{where}: {values[times.isna().argmax()]} is not a time. Fix it, or set `time_format`.")
    return ((times - pd.Timestamp(0, tz="UTC")) // length).tolist()
