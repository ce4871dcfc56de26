"""AdaBoost at the first paper's size, beside LightGBM's own boosting."""

import lightgbm
import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from experiments.benchmarks.timing import Context, Row, compare, require, time_once
from pca_jax import RealAdaBoostClassifier
from pca_jax.heads.adaboost import BINNING_ROWS
from pca_jax.parallel import core_count

LESIONS, COLUMNS, TREES, DEPTH, RATE, LEAF_SHARE = 232, 51, 200, 5, 0.1, 0.05


def run(context: Context) -> list[Row]:
    rows, labels = _draw(0, LESIONS, context.size(1715, 20))
    held_out, truth = _draw(1, 4000, 1)
    options = {
        "objective": "binary",
        "learning_rate": RATE,
        "max_depth": DEPTH,
        "num_leaves": 2**DEPTH,
        "min_data_in_leaf": int(LEAF_SHARE * len(rows)),
        "bin_construct_sample_cnt": BINNING_ROWS,
        "num_threads": core_count(),
        "verbosity": -1,
    }
    own = RealAdaBoostClassifier(TREES, DEPTH, RATE, LEAF_SHARE, random_state=0)
    ours = time_once(lambda: own.fit(rows, labels))
    theirs = time_once(lambda: lightgbm.train(options, lightgbm.Dataset(rows, labels), TREES))
    tree = DecisionTreeClassifier(max_depth=DEPTH, min_weight_fraction_leaf=LEAF_SHARE)
    stock = time_once(lambda: AdaBoostClassifier(tree, n_estimators=1).fit(rows, labels))

    own_auc = roc_auc_score(truth, own.predict_proba(held_out)[:, 1])
    other_auc = roc_auc_score(truth, theirs.result.predict(held_out))
    checks = (
        require(abs(own_auc - other_auc) < 0.03, f"synthetic AUC {own_auc:.2f} and {other_auc:.2f}")
        + f"; scikit-learn's AdaBoost takes {stock.seconds:.2g} s for the first of {TREES} trees"
    )
    return [compare(f"boosting, {len(rows):,} x {COLUMNS}", "LightGBM", 1, ours, theirs, checks)]


def _draw(seed: int, lesions: int, views: int) -> tuple[np.ndarray, np.ndarray]:
    generator = np.random.default_rng(seed)
    labels = (np.arange(lesions) % 5 == 0).astype(int)
    centres = generator.normal(size=(lesions, 1, COLUMNS)) + 0.3 * labels[:, None, None]
    rows = (centres + generator.normal(size=(lesions, views, COLUMNS))).astype(np.float32)
    return rows.reshape(-1, COLUMNS), np.repeat(labels, views)
