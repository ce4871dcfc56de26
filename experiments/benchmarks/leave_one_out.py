"""Choosing a linear SVM's C by leaving out one patient at a time, beside scikit-learn's `SVC`."""

import numpy as np
from joblib import Parallel, delayed
from sklearn.metrics import hinge_loss
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from experiments.benchmarks.timing import Context, Row, compare, require, time_best
from pca_jax.parallel import core_count
from pca_jax.recipes.two_stage.settings import SvmSettings
from pca_jax.recipes.two_stage.svm import decide_linear, fit_linear

# The first half of a training fold of 209 lesions, with ResNet-18's features.
LESIONS, PATIENTS, WIDTH = 84, 54, 512
SETTINGS = SvmSettings()


def run(context: Context) -> list[Row]:
    random = np.random.default_rng(0)
    labels = (random.permutation(LESIONS) < LESIONS // 4).astype(int)
    patients = np.arange(LESIONS) % PATIENTS
    # Like real deep features, these vary along few directions and the classes overlap.
    factors = (random.normal(size=(LESIONS, 100)) + labels[:, None] / 2) / np.arange(1, 101) ** 0.5
    inputs = np.maximum(factors @ random.normal(size=(100, WIDTH)), 0)

    def search() -> tuple[float, np.ndarray]:
        """A plain loop on a precomputed kernel, which is faster than `GridSearchCV`."""
        scaled = (inputs - inputs.mean(axis=0)) / np.sqrt(inputs.var(axis=0).sum())
        gram = scaled @ scaled.T
        jobs = (delayed(_held_out_loss)(c, gram, labels, patients) for c in SETTINGS.linear_c)
        c = SETTINGS.linear_c[np.argmin(Parallel(core_count())(jobs))]
        return c, _svc(c).fit(gram, labels).decision_function(gram)

    ours = time_best(lambda: fit_linear(SETTINGS, 0, inputs, labels, patients))
    theirs = time_best(search, context.size(3, 1))
    c, decisions = theirs.result
    error = np.abs(decide_linear(ours.result, inputs) - decisions).max()
    agreement = require(
        ours.result["c"] == c and error < 1e-2,
        f"C {ours.result['c']:g} and {c:g}, decisions within {error:.0e}",
    )
    stage = f"leave-one-out search, {LESIONS} x {WIDTH}"
    return [compare(stage, "SVC, precomputed kernel", 2, ours, theirs, agreement)]


def _held_out_loss(c: float, gram: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> float:
    decisions = np.empty(len(labels))
    for patient in np.unique(patients):
        kept = patients != patient
        svc = _svc(c).fit(gram[np.ix_(kept, kept)], labels[kept])
        decisions[~kept] = svc.decision_function(gram[np.ix_(~kept, kept)])
    return hinge_loss(labels, decisions, sample_weight=compute_sample_weight("balanced", labels))


def _svc(c: float) -> SVC:
    return SVC(C=c, kernel="precomputed", class_weight="balanced")
