"""Linear and RBF SVMs that choose their own parameters, with their states as plain arrays."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.distance import cdist
from scipy.special import expit

from pca_jax.heads.patient_folds import deal_patients
from pca_jax.recipes.two_stage.settings import SvmSettings
from pca_jax.recipes.two_stage.svm_search import balanced_hinge, held_out_decisions, solve
from pca_jax.stages import State


def fit_linear(
    settings: SvmSettings,
    seed: int,
    inputs: Float[np.ndarray, "lesion column"],
    labels: Int[np.ndarray, " lesion"],
    patients: np.ndarray,
) -> State:
    """A linear SVM whose C is chosen by leaving out one patient at a time."""
    centre = inputs.mean(axis=0, dtype=np.float64)
    centred = inputs - centre
    gram = centred @ centred.T
    # One scale for all columns suits one list of C to every backbone. A scale for each would
    # magnify channels that hardly ever fire.
    variance = gram.diagonal().mean() or 1.0
    gram /= variance
    count = len(np.unique(patients))
    parts = count if count <= settings.leave_one_out_patients else settings.search_folds
    folds = deal_patients(seed, patients, labels, parts)
    _, dual, state = _search_and_fit([gram], labels, folds, settings.linear_c)
    return {**state, "centre": centre, "weights": dual @ centred / variance}


def decide_linear(
    state: State, inputs: Float[np.ndarray, "lesion column"]
) -> Float[np.ndarray, " lesion"]:
    return _sum_rows((inputs - state["centre"]) * state["weights"]) + state["intercept"]


def fit_rbf(
    settings: SvmSettings,
    seed: int,
    inputs: Float[np.ndarray, "lesion column"],
    labels: Int[np.ndarray, " lesion"],
    patients: np.ndarray,
) -> State:
    """An RBF SVM on standardised inputs, with C and gamma chosen on folds of patients."""
    inputs = inputs.astype(np.float64)
    centre = inputs.mean(axis=0)
    deviation = np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), 1.0)
    scale = deviation * np.sqrt(inputs.shape[1])
    points = (inputs - centre) / scale
    gammas = sorted(settings.rbf_gamma)
    grams = [_rbf_kernel(points, points, gamma) for gamma in gammas]
    folds = deal_patients(seed, patients, labels, settings.search_folds)
    best, dual, state = _search_and_fit(grams, labels, folds, settings.rbf_c)
    return {
        **state,
        "centre": centre,
        "scale": scale,
        "gamma": np.array(gammas[best]),
        "support": points[dual != 0],
        "dual": dual[dual != 0],
    }


def decide_rbf(
    state: State, inputs: Float[np.ndarray, "lesion column"]
) -> Float[np.ndarray, " lesion"]:
    points = (inputs - state["centre"]) / state["scale"]
    kernel = _rbf_kernel(points, state["support"], state["gamma"])
    return _sum_rows(kernel * state["dual"]) + state["intercept"]


def to_scores(
    state: State, decisions: Float[np.ndarray, " lesion"]
) -> Float[np.ndarray, " lesion"]:
    """Scores from 0 to 1, with the SVM's own boundary at 0.5. They are not probabilities.

    Decision values grow with C, so they are measured in units of their spread on held-out
    patients: folds that chose different Cs can then be pooled.
    """
    return expit(decisions / state["spread"])


def _search_and_fit(
    grams: Sequence[np.ndarray], labels: np.ndarray, folds: np.ndarray, cs: Sequence[float]
) -> tuple[int, np.ndarray, State]:
    """Fit the best kernel and C. A tie goes to the earlier kernel and the smaller C."""
    cs = sorted(cs)
    decisions = np.stack([held_out_decisions(gram, labels, folds, cs) for gram in grams])
    losses = balanced_hinge(decisions, labels)
    kernel, c = divmod(int(losses.argmin()), len(cs))
    (dual,), (intercept,) = solve(grams[kernel], labels, [cs[c]])
    state = {
        "c": cs[c],
        "intercept": intercept,
        "spread": decisions[kernel, c].std() or 1.0,
    }
    return kernel, dual, {name: np.array(value) for name, value in state.items()}


def _rbf_kernel(left: np.ndarray, right: np.ndarray, gamma: float) -> np.ndarray:
    return np.exp(-gamma * cdist(left, right, "sqeuclidean"))


def _sum_rows(terms: np.ndarray) -> np.ndarray:
    """Unlike a matrix product, this rounds the same way for a lesion alone as in a batch."""
    return np.ascontiguousarray(terms).sum(axis=1)
