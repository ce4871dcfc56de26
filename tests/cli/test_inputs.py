import pandas as pd
import pytest

import pca_jax
from pca_jax.cli.main import main
from pca_jax.data.phantom import write_phantom
from tests.runs import small


@pytest.fixture(scope="module")
def folder(phantom, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    pca_jax.save(pca_jax.fit(phantom, small(recipe="squares")), folder / "model")
    write_phantom(folder, small(cohort__phantom_patients=2).cohort)
    return folder


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.drop(columns="adc"), "has no adc images."),
        (lambda table: table.drop(columns="zone"), "zone"),
        (lambda table: table.assign(zone="left"), "such as PZ/TZ."),
    ],
)
def test_predict_advises_no_flag_that_it_rejects(change, cause, folder, capsys):
    change(pd.read_csv(folder / "lesions.csv")).to_csv(folder / "new.csv", index=False)
    flags = f"--data={folder}/new.csv", f"--model={folder}/model", f"--workdir={folder}/run"
    assert main(["predict", *flags]) == 2
    message = capsys.readouterr().err
    assert cause in message
    assert "--modalities" not in message and "--covariates" not in message
