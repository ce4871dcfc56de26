from pca_jax import fit, predict
from tests.runs import small


def test_a_feature_that_no_tree_reads_drives_nothing(phantom):
    model = fit(phantom, small(kinds="statistics", boosting__trees=1, boosting__depth=1))
    drivers = predict(model, phantom).table.filter(like="from.")
    read = model.columns[model.head["columns"][0, 1]].rpartition(".")[0]
    assert list(drivers.columns[drivers.abs().max() > 0]) == [f"from.{read}"]
