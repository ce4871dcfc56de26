"""The Tofts fit, beside the faster of dcmri and a SciPy loop over voxels, one process per core."""

from collections.abc import Callable
from functools import partial

import dcmri
import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import leastsq
from scipy.signal import lfilter

from experiments.benchmarks.timing import (
    Context,
    Row,
    Timing,
    compare,
    require,
    time_best,
    time_once,
)
from pca_jax.maps.kinetics import DELAYS_S, fit_in_chunks
from pca_jax.ops.perfusion import parker_input
from pca_jax.ops.perfusion_fit import tofts_basis
from pca_jax.parallel import core_count

STEP_S, ARRIVAL_S = 3.4, 30.0
TIMES = STEP_S * np.arange(45)  # as in PROSTATEx
NOISE_MM = 0.01
TRIAL_VOXELS = 128

Model = Callable[[np.ndarray, np.ndarray], np.ndarray]


def scipy_model(plasma: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """The exact convolution of a piecewise linear input, as a recursive filter."""
    ktrans, decay = parameters[0], parameters[1] * STEP_S / 60
    whole = -np.expm1(-decay) / decay
    late = (1 - whole) / decay
    return ktrans * STEP_S / 60 * lfilter([late, whole - late], [1, -np.exp(-decay)], plasma)


def dcmri_model(plasma: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    return dcmri.conc_comp(parameters[0] / 60 * plasma, 60 / parameters[1], dt=STEP_S)


def curve(model: Model, plasma: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """A third parameter is the delay."""
    values = model(plasma, parameters)
    return np.interp(TIMES - parameters[2], TIMES, values) if len(parameters) > 2 else values


def peer_ktrans(model: Model, plasma: np.ndarray, start: list[float], curves: np.ndarray) -> list:
    def residuals(parameters: np.ndarray, measured: np.ndarray) -> np.ndarray:
        return curve(model, plasma, parameters) - measured

    return [leastsq(residuals, start, (one,), ftol=1e-4, xtol=1e-3)[0][0] for one in curves]


def run(context: Context) -> list[Row]:
    count = context.size(2**14, TRIAL_VOXELS)
    with Parallel(core_count()) as pool:
        return [_row(pool, count, has_delay) for has_delay in (False, True)]


def _row(pool: Parallel, count: int, has_delay: bool) -> Row:
    random = np.random.default_rng(0)
    plasma = np.asarray(parker_input(TIMES - ARRIVAL_S), float) / 0.58
    delays = DELAYS_S if has_delay else np.zeros(1)
    ktrans, ve = random.uniform(0.05, 0.6, count), random.uniform(0.15, 0.6, count)
    truth = np.column_stack([ktrans, ktrans / ve, random.uniform(0, 8, count)])[:, : 2 + has_delay]
    curves = np.array([curve(scipy_model, plasma, parameters) for parameters in truth])
    curves += random.normal(0, NOISE_MM, curves.shape)

    def fit() -> object:
        basis = tofts_basis(TIMES, TIMES, plasma, delays)
        return fit_in_chunks(lambda rows: curves[rows], count, basis, extended=False).ktrans

    def time_peer(model: Model, some: np.ndarray) -> Timing:
        job = delayed(partial(peer_ktrans, model, plasma, [0.3, 1.0, 4.0][: 2 + has_delay]))
        parts = np.array_split(some, core_count())
        return time_once(lambda: np.concatenate(pool(map(job, parts))))

    ours = time_best(fit, 5)
    peers = {"a SciPy loop": scipy_model, "dcmri": dcmri_model}
    # The first trial also starts the processes and loads the libraries.
    trials = {
        name: min(time_peer(model, curves[:TRIAL_VOXELS]).seconds for _ in range(2))
        for name, model in peers.items()
    }
    faster, slower = sorted(trials, key=trials.__getitem__)
    theirs = time_peer(peers[faster], curves)
    apart = np.percentile(np.abs(ours.result / theirs.result - 1), 95)
    finding = f"Ktrans within {apart:.1%} in 95% of voxels"
    agreement = require(apart < (0.05 if has_delay else 0.01), finding)
    stage = f"Tofts fit{' with a delay' * has_delay}, {count:,} voxels"
    return compare(stage, f"{faster} (faster than {slower})", 100, ours, theirs, agreement)
