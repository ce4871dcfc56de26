import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.tree import DecisionTreeRegressor

from pca_jax.heads import forest as module
from pca_jax.heads.forest import Split, attributions, leaf_shares, pack_forest, probabilities


def grown(depth):
    rng = np.random.default_rng(depth)
    rows = rng.normal(size=(600, 4)).astype("f")
    targets = [rows[:, k] * rows[:, 2] + rng.normal(size=600) for k in range(2)] + [np.ones(600)]
    trees = [DecisionTreeRegressor(max_depth=depth, min_samples_leaf=9) for _ in targets]
    trees = [tree.fit(rows, y) for tree, y in zip(trees, targets, strict=True)]

    def read(node):
        tree, k = node
        if tree.children_left[k] < 0:
            return tree.value[k].item()
        children = (tree, tree.children_left[k]), (tree, tree.children_right[k])
        return Split(tree.feature[k], tree.threshold[k], *children)

    return rows, trees, pack_forest([(tree.tree_, 0) for tree in trees], read, depth)


@pytest.fixture(autouse=True)
def blocks_that_split_a_lesion(monkeypatch):
    monkeypatch.setattr(module, "ROWS_AT_ONCE", 128)


@pytest.mark.parametrize("depth", [1, 5, 8, 12])
def test_scores_are_those_of_the_trees(depth):
    rows, trees, forest = grown(depth)
    expected = expit(sum(tree.predict(rows) for tree in trees))
    np.testing.assert_allclose(probabilities(forest, rows), expected)


@pytest.mark.parametrize("depth", [1, 5, 9])
def test_attributions_are_the_changes_along_each_path(depth):
    rows, trees, forest = grown(depth)
    expected = np.zeros(rows.shape)
    for tree in trees:
        for row, path in enumerate(tree.decision_path(rows).tolil().rows):
            changes = np.diff(tree.tree_.value[path].ravel())
            np.add.at(expected[row], tree.tree_.feature[path[:-1]], changes)
    found = attributions(forest, leaf_shares(forest, rows), rows.reshape(12, 50, 4))
    np.testing.assert_allclose(found, expected.reshape(12, 50, 4).mean(1), atol=1e-6)
    logits = logit(probabilities(forest, rows)).reshape(12, 50)
    np.testing.assert_allclose(found.sum(1), logits.mean(1) - logits.mean(), atol=1e-6)
