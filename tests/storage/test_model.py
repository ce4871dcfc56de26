import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pca_jax import InputError, fit, load, predict, save
from pca_jax.cli.main import main
from tests.backbones import write_tiny_resnet
from tests.runs import SMALL_FLAGS, in_new_process, scores_in, small

# Written once by the release that introduced each format, and never again.
STORED = Path(__file__).parent / "stored_models"
NEW_PATIENTS = ["--data=phantom", "--cohort.phantom_patients=4", "--cohort.phantom_seed=1"]


@pytest.fixture
def folder(small_model, tmp_path):
    save(small_model, tmp_path / "model")
    return tmp_path / "model"


def test_a_model_saved_on_two_devices_and_moved_scores_the_same_on_one(
    small_model, phantom, tmp_path
):
    trained = in_new_process(
        "train", "--data=phantom", f"--workdir={tmp_path}", *SMALL_FLAGS, devices=2
    )
    assert trained.returncode == 0, trained.stderr
    (tmp_path / "model").rename(tmp_path / "moved é")
    flags = (
        "--data=phantom",
        SMALL_FLAGS[0],
        f"--workdir={tmp_path}/new",
        f"--model={tmp_path}/moved é",
    )
    scored = in_new_process("predict", *flags)
    assert scored.returncode == 0, scored.stderr
    assert scores_in(tmp_path / "new") == predict(small_model, phantom).table["score"].tolist()


def test_a_model_holds_no_patient_names_or_paths(folder, phantom):
    content = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert b"statistics" in content
    assert folder.parent.name.encode() not in content
    assert not any(name.encode() in content for name in phantom.patients)


def largest_file(folder):
    return max(
        (path for path in folder.rglob("*") if path.is_file()), key=lambda p: p.stat().st_size
    )


def flip_bytes(folder):
    content = bytearray((path := largest_file(folder)).read_bytes())
    content[5000:5008] = bytes(255 - byte for byte in content[5000:5008])
    path.write_bytes(content)


def edit_manifest(folder, **changes):
    (path := folder / "model.json").write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (flip_bytes, "damaged"),
        (lambda folder: largest_file(folder).unlink(), "damaged or incomplete"),
        (lambda folder: shutil.rmtree(folder / "arrays"), "damaged or incomplete"),
        (lambda folder: (folder / "model.json").write_text('{"form'), "damaged or incomplete"),
        (lambda folder: edit_manifest(folder, columns=["t2.cnn.neuron1"]), "damaged"),
        (lambda folder: (folder / "model.json").unlink(), "not a model"),
        (lambda folder: edit_manifest(folder, format=99), "Upgrade pca-jax"),
    ],
)
def test_a_bad_model_gets_a_clear_message(folder, damage, message):
    damage(folder)
    with pytest.raises(InputError, match=message):
        load(folder)


def test_saving_keeps_the_files_beside_a_model(small_model, folder):
    (folder / "notes.txt").write_text("mine")
    save(small_model, folder)
    assert (folder / "notes.txt").read_text() == "mine"
    (folder / "arrays" / "mine.npy").write_text("mine")
    with pytest.raises(InputError, match="no part of a model"):
        save(small_model, folder)
    assert load(folder).columns == small_model.columns


@pytest.mark.parametrize("name", ["Study [2027]", "a*b?", "{x}%20é"])
def test_a_folders_name_is_no_pattern(name, small_model, tmp_path):
    save(small_model, tmp_path / name / "model")
    np.testing.assert_array_equal(load(tmp_path / name).means, small_model.means)


@pytest.mark.parametrize(
    "name", sorted(f"{path.parent.name}/{path.stem}" for path in STORED.glob("*/*.csv"))
)
def test_stored_models_still_give_their_scores(name, tmp_path):
    backbone = f"--backbone.name={write_tiny_resnet(tmp_path / 'resnet')}"
    assert (
        main(
            [
                "predict",
                *NEW_PATIENTS,
                f"--model={STORED / name}",
                f"--workdir={tmp_path}",
                backbone,
            ]
        )
        == 0
    )
    expected = pd.read_csv(STORED / f"{name}.csv")["score"]
    # Another processor's rounding may send one view of sixteen down another branch.
    np.testing.assert_allclose(scores_in(tmp_path), expected, atol=0.02)
    assert np.ptp(expected) > 0.1


def test_a_local_backbones_path_stays_on_this_machine(phantom, tmp_path, monkeypatch):
    backbone = write_tiny_resnet(tmp_path / "A Person" / "tiny")
    settings = small(recipe="two_stage", backbone__name=str(backbone), backbone__pixels=32)
    save(model := fit(phantom, settings), tmp_path / "model")
    assert (
        "A Person" not in (tmp_path / "model/model.json").read_text() + model.recipe().description
    )
    assert load(tmp_path / "model").recipe().description == model.recipe().description
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
    with pytest.raises(InputError, match=r"--backbone\.name"):
        load(tmp_path / "model").recipe()
    assert load(tmp_path / "model", paths={"backbone.name": str(backbone)}).recipe()
