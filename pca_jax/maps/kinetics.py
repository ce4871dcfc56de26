"""From a dynamic series to Ktrans: the bolus, the concentration, and the fit of each voxel."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from pca_jax.data.volume import Point, Volume
from pca_jax.errors import InputError
from pca_jax.maps.acquisition import Acquisition, SpoiledEcho
from pca_jax.maps.input_function import InputFunction
from pca_jax.ops.perfusion import linear_concentration, spoiled_echo_concentration, tofts_curve
from pca_jax.ops.perfusion_fit import ToftsBasis, ToftsFit, fit_tofts, tofts_basis
from pca_jax.parallel import map_streams
from pca_jax.settings.maps import MapSettings

GLAND_RADIUS_MM, LESION_RADIUS_MM = 20.0, 5.0
LEAST_ENHANCEMENT = 0.05  # drift alone stays below this
CLEAR_ENHANCEMENT = 0.3
SIGNIFICANT = 5.0  # SDs of the noise
LEAST_SIGNAL = 2.5  # SDs of the noise; air has less
BASELINE_MARGIN_S, SURE_BASELINE_S = 2.0, 15.0
FEWEST_AFTER, SHORTEST_AFTER_S = 5, 45.0
DELAYS_S = np.arange(-6, 20, 1.5)  # of a voxel, from the arrival in the tissue as a whole
LONGEST_STEP_FOR_DELAYS_S, LONGEST_GOOD_STEP_S = 10.0, 15.0
LONGEST_HOLD_S = 30.0
MAX_KEP_ERROR = 0.5
CHUNK = 2**12  # voxels; one size, so that the fit is compiled once


class Kinetics(NamedTuple):
    maps: dict[str, Volume]
    method: str
    timing: str
    notes: tuple[str, ...]
    curves: list[dict[str, Any]]  # for each lesion: its mean curve, and the fit of that


def kinetic_maps(
    series: Acquisition, centres: Sequence[Point], settings: MapSettings, plasma: InputFunction
) -> Kinetics:
    times, signal = series.axis, series.signal.reshape(-1, len(series.axis))
    gland = signal[series.near(centres, GLAND_RADIUS_MM)]
    gland = gland[np.isfinite(gland).all(axis=1) & (gland > 0).any(axis=1)]
    if not gland.size:
        raise InputError("Its dynamic series has no signal around the lesions.")
    arrival_s, before = find_bolus(times, gland.mean(axis=0), plasma)
    step_s, after_s = np.median(np.diff(times)), times[-1] - arrival_s
    if after_s > plasma.times_s[-1] + LONGEST_HOLD_S:
        raise InputError(
            f"The input function ends {plasma.times_s[-1]:.0f} s after the bolus, but the series "
            f"goes on for {after_s:.0f} s. Give a longer one with --maps.input_function."
        )
    delays = arrival_s + (DELAYS_S if step_s <= LONGEST_STEP_FOR_DELAYS_S else np.zeros(1))
    basis = tofts_basis(times, *_held(plasma), delays)
    convert, conversion = _conversion(series.echo, settings)
    fit = partial(fit_in_chunks, basis=basis, extended=settings.model == "extended_tofts")

    baseline = signal[:, :before].mean(axis=1, keepdims=True)
    has_signal = baseline[:, 0] > LEAST_SIGNAL * _noise(gland)
    voxels = np.flatnonzero(has_signal)
    fits = fit(lambda rows: convert(signal[voxels[rows]] / baseline[voxels[rows]]), len(voxels))
    maps = {}
    for name, values in _outputs(fits, times[-1], settings).items():
        whole = np.full(len(signal), np.nan, np.float32)
        whole[voxels] = values
        maps[name] = Volume(whole.reshape(series.grid.shape), series.affine)

    def mean_curve(centre: Point) -> np.ndarray:
        near = series.near([centre], LESION_RADIUS_MM)
        near = near[has_signal[near] & np.isfinite(signal[near]).all(axis=1)]
        if not near.size or series.grid.outside_mm(centre) > LESION_RADIUS_MM:
            return np.full(len(times), np.nan)
        return np.asarray(convert(signal[near].mean(axis=0) / baseline[near].mean()))

    means = np.array([mean_curve(centre) for centre in centres])
    mean_fits = fit(lambda rows: means[rows], len(means))
    curves = [
        _curve(times, mean, ToftsFit(*row), plasma)
        for mean, *row in zip(means, *mean_fits, strict=True)
    ]
    model = "the extended Tofts model" if "vp" in maps else "the Tofts model"
    timing = (
        f"It has {len(times)} time points, {step_s:.1f} s apart. The first {before} are the "
        f"baseline, the bolus arrives at {arrival_s:.0f} s, and the series goes on for "
        f"{after_s:.0f} s after that."
    )
    method = f"{model} with {plasma.title}. {conversion}"
    return Kinetics(maps, method, timing, _notes(step_s, before), curves)


def find_bolus(times: np.ndarray, signal: np.ndarray, plasma: InputFunction) -> tuple[float, int]:
    """When the bolus arrives in a mean curve, and how many time points come before that."""
    smooth = ndimage.median_filter(signal, 3, mode="nearest")
    smooth[0] = min(signal[:2])  # the first point may be brighter, before the steady state
    lowest_so_far = np.minimum.accumulate(smooth)
    peak = np.argmax(smooth - lowest_so_far)
    low, rise = lowest_so_far[peak], smooth[peak] - lowest_so_far[peak]
    if low <= 0 or signal.min() <= 0 or smooth[peak] > 50 * low:
        raise InputError(
            "Its dynamic series has no baseline signal, so it seems to hold subtracted images or "
            "concentrations. Give the series as it was acquired."
        )
    if rise < max(LEAST_ENHANCEMENT * low, SIGNIFICANT * _noise(signal)):
        raise InputError(
            f"Its dynamic series shows no enhancement: the signal around the lesions rises by "
            f"{rise / low:.0%}. Either no contrast agent arrived, or the series began after it "
            "had and so has no baseline."
        )
    risen = np.flatnonzero(smooth[:peak] <= low + rise / 5)[-1] + 1
    enhancement = (signal / np.median(signal[:risen]) - 1)[None]
    earliest, latest = min(times[risen] - 45, times[risen - 1] - 10), times[risen]
    for _ in range(2):  # coarse, then fine; in the shapes of the voxels' fit, to compile only once
        delays, step = np.linspace(earliest, latest, len(DELAYS_S), retstep=True)
        basis = tofts_basis(times, *_held(plasma), delays)
        arrival_s = float(fit_in_chunks(lambda rows: enhancement[rows], 1, basis).delay_s[0])
        earliest, latest = arrival_s - step, arrival_s + step
    # The slow rise after a bolus can pass for one, but it is small, and steepest at its start.
    slopes = np.diff(signal) / np.diff(times)
    starts_steep = slopes[0] > slopes.max() / 2 and times[1] - times[0] <= LONGEST_STEP_FOR_DELAYS_S
    is_doubtful = starts_steep or rise < CLEAR_ENHANCEMENT * low
    if not arrival_s - times[0] >= (SURE_BASELINE_S if is_doubtful else 0):
        raise InputError(
            "Its dynamic series has no baseline: the tissue is already enhancing at the first "
            "time point. If the scanner took images before the injection, export them too."
        )
    after = np.count_nonzero(times > arrival_s)
    if after < FEWEST_AFTER or times[-1] - arrival_s < SHORTEST_AFTER_S:
        raise InputError(
            f"Its dynamic series has too few time points after the bolus: {after}, over "
            f"{times[-1] - arrival_s:.0f} s. A fit needs {FEWEST_AFTER}, over "
            f"{SHORTEST_AFTER_S:g} s. If the scanner took more, export them all."
        )
    return arrival_s, max(int(np.count_nonzero(times <= arrival_s - BASELINE_MARGIN_S)), 1)


def _noise(curves: np.ndarray) -> float:
    """The SD of one time point, from second differences, which a smooth curve hardly has."""
    return float(np.median(np.abs(np.diff(curves, 2))) / (0.6745 * 6**0.5))


def _held(plasma: InputFunction) -> tuple[np.ndarray, np.ndarray]:
    """The samples, with the last value held for voxels that the bolus reaches early."""
    later = plasma.times_s[-1] + np.arange(1, 3 * LONGEST_HOLD_S)
    return np.append(plasma.times_s, later), np.pad(plasma.plasma_mm, (0, len(later)), "edge")


def _conversion(echo: SpoiledEcho | None, settings: MapSettings) -> tuple[Callable, str]:
    tissue = {"t1_s": settings.t1_s, "relaxivity": settings.relaxivity}
    assumed = f"a T1 of {settings.t1_s:g} s and a relaxivity of {settings.relaxivity:g} l/(mmol·s)"
    if settings.repetition_ms:
        echo = SpoiledEcho(settings.repetition_ms, settings.flip_degrees)
    if settings.linear or echo is None:
        why = "" if settings.linear else ", as no header describes a plain spoiled gradient echo"
        text = f"Concentration is taken as proportional to relative enhancement{why}"
        return partial(linear_concentration, **tissue), f"{text}. This assumes {assumed}"
    sequence = {"repetition_s": echo.repetition_ms / 1000, "flip_degrees": echo.flip_degrees}
    text = (
        "Concentration comes from the spoiled gradient echo equation, with a repetition time of "
        f"{echo.repetition_ms:g} ms and a flip angle of {echo.flip_degrees:g}°"
    )
    return partial(
        spoiled_echo_concentration, **tissue, **sequence
    ), f"{text}. This assumes {assumed}"


def fit_in_chunks(
    curves: Callable[[np.ndarray], Any], count: int, basis: ToftsBasis, extended: bool = False
) -> ToftsFit:
    """Fit rows 0 to `count` of `curves` on every core, never holding all their concentrations."""
    if not count:
        raise InputError("The baseline of its dynamic series cannot be told from noise.")

    def fit_chunk(start: int) -> np.ndarray:
        rows = np.minimum(np.arange(start, start + CHUNK), count - 1)
        return np.array(fit_tofts(np.asarray(curves(rows), np.float32), basis, extended=extended))

    parts = map_streams(fit_chunk, range(0, count, CHUNK), "Fitting")
    return ToftsFit(*np.concatenate(parts, axis=1)[:, :count])


def _outputs(fit: ToftsFit, end_s: float, settings: MapSettings) -> dict[str, Any]:
    """kep and ve are kept only where the series shows the washout, and tells it from noise."""
    is_too_short = fit.kep * (end_s - fit.delay_s) / 60 < 1
    is_told = ~is_too_short & (fit.kep_error < MAX_KEP_ERROR) & (fit.ve + fit.vp <= 1)
    return {
        "ktrans": fit.ktrans,
        "kep": np.where(is_told, fit.kep, np.nan),
        "ve": np.where(is_told, fit.ve, np.nan),
        **({"vp": fit.vp} if settings.model == "extended_tofts" else {}),
        "r_squared": fit.r_squared,
        "too_short": np.where(np.isnan(fit.ktrans), np.nan, is_too_short),
    }


def _curve(
    times: np.ndarray, measured: np.ndarray, fit: ToftsFit, plasma: InputFunction
) -> dict[str, Any]:
    if np.isnan(fit.ktrans):
        return {}
    fitted = tofts_curve(times - fit.delay_s, *_held(plasma), fit.ktrans, fit.kep, fit.vp)
    columns = {"times_s": times, "measured": measured, "fitted": fitted}
    rounded = {name: np.asarray(one, float).round(5).tolist() for name, one in columns.items()}
    return {**rounded, "ktrans": float(fit.ktrans), "r_squared": float(fit.r_squared)}


def _notes(step_s: float, before: int) -> tuple[str, ...]:
    notes = {
        f"its time points are {step_s:.0f} s apart, which is too slow to follow the bolus, so "
        "Ktrans is rough": step_s > LONGEST_GOOD_STEP_S,
        "its baseline is a single time point, so the maps are noisy, and too low if the tissue "
        "had begun to enhance": before == 1,
    }
    return tuple(text for text, applies in notes.items() if applies)
