"""Learning both classes' dictionaries of three modalities: the time to an error that both reach."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from sklearn.decomposition import MiniBatchDictionaryLearning
from sklearn.exceptions import ConvergenceWarning

from experiments.benchmarks.inputs import DICTIONARY, phantom, texture_patches
from experiments.benchmarks.peers import spams_codes, spams_dictionary
from experiments.benchmarks.timing import (
    Context,
    Row,
    Timing,
    compare,
    require,
    time_best,
    time_once,
)
from pca_jax.ops.dictionary import Fit, Schedule, Shape, fit_dictionaries
from pca_jax.ops.pool import Pool, full_pool
from pca_jax.ops.sparse_coding import sparse_code
from pca_jax.parallel import map_streams

HELD_OUT = 4096  # patches of each class
TOLERANCE = 1.01
# The numbers of iterations that each side tries. Ours ends at its default.
LADDERS = {"ours": (6, 25, 100), "SPAMS": (1, 2, 4, 8, 16, 32, 64), "scikit-learn": (1, 4, 16)}
SCHEDULE = Schedule(*(getattr(DICTIONARY, name) for name in Schedule._fields))


def run(context: Context) -> list[Row]:
    warnings.simplefilter("ignore", ConvergenceWarning)
    cohort, generator = phantom(context.size(64, 16)), np.random.default_rng(0)
    patches = [texture_patches(cohort, modality) for modality in cohort.modalities]
    classes = [one[cohort.labels == k].reshape(-1, 49) for one in patches for k in range(2)]
    count = HELD_OUT + context.size(20_000, 512)
    drawn = np.array([generator.choice(one, count, replace=False) for one in classes])
    held_out, training = map(np.ascontiguousarray, np.split(drawn, [HELD_OUT], axis=1))
    pools = [full_pool(pair) for pair in np.split(training, 3)]

    def ours(iterations: int) -> Timing:
        def fit(pool: Pool) -> np.ndarray:
            return np.asarray(_fit(iterations, pool).dictionaries)

        return time_best(lambda: np.concatenate(map_streams(fit, pools, "dictionaries")), 1)

    def spams(iterations: int) -> Timing:
        return time_once(lambda: [spams_dictionary(one, iterations, 512) for one in training])

    def sklearn(iterations: int) -> Timing:
        return time_once(lambda: [_sklearn_dictionary(one, iterations) for one in training])

    def climb(name: str, learn: Callable[[int], Timing], code: Callable[..., Any]) -> list[Timing]:
        """For each rung of the ladder, the time and the error."""
        tries = map(learn, LADDERS[name][: context.size(len(LADDERS[name]), 2)])
        return [one._replace(result=_error(one.result, held_out, code)) for one in tries]

    # scikit-learn's coder picks the same atoms as ours, which the stage sparse_coding checks.
    own, rows = climb("ours", ours, _omp), []
    for name, learn, code in [("SPAMS", spams, spams_codes), ("scikit-learn", sklearn, _omp)]:
        other = climb(name, learn, code)
        least = [min(one.result for one in side) for side in (own, other)]
        times = [time_to_reach(TOLERANCE * max(least), side) for side in (own, other)]
        note = f"the peer's least error is {least[1] / least[0]:.2f} times ours"
        if code is not _omp:
            alike = _error(learn(LADDERS[name][-1]).result, held_out, _omp) / least[0]
            note += f", and {alike:.2f} times with our coder"
        rows.append(compare("learning 6 dictionaries", name, 2, times[0], times[1], note))
    return [*rows, _beside_vmap(pools[0], context.size(DICTIONARY.iterations, 2))]


def time_to_reach(error: float, tries: Sequence[Timing]) -> Timing:
    """Interpolated, in logarithms, between the first try that reaches it and the one before."""
    first = next(k for k, one in enumerate(tries) if one.result <= error)
    pair = tries[first], tries[max(first - 1, 0)]
    errors, seconds = np.log([(one.result, one.seconds) for one in pair]).T
    return tries[first]._replace(seconds=float(np.exp(np.interp(np.log(error), errors, seconds))))


def _beside_vmap(pool: Pool, iterations: int) -> Row:
    """A study on a CPU fits one trial on each core, where an accelerator would batch them."""
    fit, seeds = partial(_fit, iterations, pool), np.arange(4)
    ours = time_best(lambda: map_streams(lambda k: float(fit(k).objective), [*seeds], "fits"), 1)
    theirs = time_best(lambda: jax.vmap(fit)(seeds).objective, 1)
    gap = np.abs(np.divide(ours.result, theirs.result) - 1).max()
    stage = f"{len(seeds)} dictionary fits, one on each core"
    agreement = require(gap < 0.02, f"objectives within {gap:.0e}")
    return compare(stage, "the same under vmap", 1, ours, theirs, agreement)


def _fit(iterations: int, pool: Pool, seed: Any = 0) -> Fit:
    shape = Shape(DICTIONARY.atoms, DICTIONARY.sparsity, iterations, DICTIONARY.batch_size)
    return fit_dictionaries(shape, SCHEDULE, jax.random.key(seed), pool)


def _sklearn_dictionary(patches: np.ndarray, iterations: int) -> np.ndarray:
    learner = MiniBatchDictionaryLearning(DICTIONARY.atoms, fit_algorithm="cd", random_state=0)
    for start in range(0, 256 * iterations, 256):
        learner.partial_fit(patches.take(range(start, start + 256), axis=0, mode="wrap"))
    return learner.components_


def _omp(atoms: np.ndarray, patches: np.ndarray) -> np.ndarray:
    return np.asarray(sparse_code(atoms, patches, sparsity=DICTIONARY.sparsity).dense(len(atoms)))


def _error(dictionaries: np.ndarray, held_out: np.ndarray, code: Callable[..., Any]) -> float:
    """The geometric mean over the dictionaries, so that each counts the same."""
    errors = []
    for atoms, patches in zip(dictionaries, held_out, strict=True):
        unit = atoms / np.linalg.norm(atoms, axis=1, keepdims=True)
        errors.append(np.mean((patches - code(unit, patches) @ unit) ** 2))
    return float(np.exp(np.log(errors).mean()))
