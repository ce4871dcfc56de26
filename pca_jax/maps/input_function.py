"""The concentration of contrast agent in plasma, which drives the tissue's."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pca_jax.data.tables import cells
from pca_jax.data.tables.sheet import read_rows
from pca_jax.errors import InputError
from pca_jax.ops.perfusion import parker_input
from pca_jax.settings.cohort import CohortSettings
from pca_jax.settings.maps import MapSettings

PARKER_TIMES_S = np.concatenate([np.arange(0, 120, 0.25), np.arange(120, 3600, 2.0)])
PEAK_RANGE_MM = (0.1, 100.0)
SHORTEST_S = 60.0
RISEN = 0.1  # of the peak
RISE_S = 3.4  # how long Parker's curve takes from the bolus's arrival to that


class InputFunction(NamedTuple):
    times_s: np.ndarray  # since the bolus arrived
    plasma_mm: np.ndarray
    title: str


def input_function(settings: MapSettings) -> InputFunction:
    plasma_share = 1 - settings.haematocrit
    if not settings.input_function:
        blood = np.asarray(parker_input(PARKER_TIMES_S))
        title = "Parker's population input function"
        return InputFunction(PARKER_TIMES_S, blood / plasma_share, title)
    path = Path(settings.input_function).expanduser()
    times, values, is_blood = _read(path)
    if (np.diff(times) <= 0).any() or np.ptp(times) < SHORTEST_S:
        raise InputError(
            f"In {path}, time_s must rise from row to row, and span at least {SHORTEST_S:g} s. "
            "Give the times in seconds."
        )
    if not PEAK_RANGE_MM[0] <= values.max() <= PEAK_RANGE_MM[1]:
        raise InputError(
            f"The input function in {path} peaks at {values.max():g}, but a bolus reaches "
            f"{PEAK_RANGE_MM[0]:g} to {PEAK_RANGE_MM[1]:g} mmol/l. Give it in mmol/l."
        )
    risen = np.argmax(values > RISEN * values.max())
    rise = slice(max(risen - 1, 0), risen + 1)
    arrival = np.interp(RISEN * values.max(), values[rise], times[rise]) - RISE_S
    plasma = values / plasma_share if is_blood else values
    return InputFunction(times - arrival, plasma, "the given input function")


def _read(path: Path) -> tuple[np.ndarray, np.ndarray, bool]:
    rows = read_rows(path, "time_s", {}, CohortSettings())
    given = [name for name in ("plasma_mm", "blood_mm") if name in rows[0].cells]
    if len(given) != 1:
        raise InputError(
            f"{path} must have, beside time_s, either a column plasma_mm or a column blood_mm."
        )
    times, values = (
        np.array([cells.number(row.cells[name], f"{row.where}: {name}") for row in rows])
        for name in ("time_s", given[0])
    )
    return times, values, given == ["blood_mm"]
