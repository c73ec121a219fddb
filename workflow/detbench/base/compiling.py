"""Runs a loop over arrays: in Python where it is short, since Numba takes most of a second to load."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

LONG_LOOP = 1_000_000


def is_worth_compiling(steps: int, module: str = "numba") -> bool:
    """Once the `module` that holds the compiled loop is loaded, any loop is."""
    return steps > LONG_LOOP or module in sys.modules


@cache
def compiled(function: Callable[..., None], *helpers: Callable[..., Any]) -> Callable[..., None]:
    """`helpers` are the functions that it calls."""
    import numba.extending

    for helper in helpers:
        numba.extending.register_jitable(inline="always", error_model="numpy")(helper)
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def run_loop(function: Callable[..., None], steps: int, *arrays: np.ndarray) -> None:
    """`function` fills some of the flat `arrays`, which Python indexes far faster as views. `steps` is of the job."""
    if is_worth_compiling(steps):
        compiled(function)(*arrays)
    else:
        function(*(array.data for array in arrays))


def _nothing() -> None:
    pass


def start_numba() -> None:
    """Half of Numba's loading waits for the first call of any compiled function."""
    compiled(_nothing)()
