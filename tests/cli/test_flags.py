import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pca_jax.cli.flagfile import expand_flagfiles, flag_lines
from pca_jax.cli.main import main, read_invocation
from pca_jax.recipes.search import plan_trials

CONFIGS = sorted((Path(__file__).parents[2] / "experiments" / "configs").glob("*.flags"))


def invocation(command, *arguments):
    return read_invocation(command, arguments)


def test_a_flagfile_as_people_type_it(tmp_path):
    (tmp_path / "base.flags").write_text("--seed=3\n--cnn.steps=7\n")
    lines = [
        "\ufeff# settings",
        "--flagfile=base.flags  # beside this file",
        "  --cnn.steps = 9 # later wins",
        '--data="my scans/a #1.csv"',
        "--workdir ~/my run",
        "--modalities=t2, adc",
        "--evaluation.ablations  # a switch",
        "--overwrite false",
    ]
    (tmp_path / "run.flags").write_bytes("\r\n".join(lines).encode())
    parsed = invocation("evaluate", "--flagfile", str(tmp_path / "run.flags"), "--seed=4")
    settings = parsed.settings
    assert (settings.seed, parsed.flags["cnn.steps"], settings.modalities) == (4, 9, ("t2", "adc"))
    assert settings.evaluation.ablations
    assert not parsed.overwrite
    assert (parsed.flags["data"], parsed.workdir) == ("my scans/a #1.csv", Path.home() / "my run")


@given(st.text(" #'\"=\\aé", max_size=8))
def test_written_flags_read_back(tmp_path_factory, value):
    path = tmp_path_factory.mktemp("flags") / "run.flags"
    path.write_text(flag_lines({"data": value}, ""), encoding="utf-8")
    assert list(expand_flagfiles([f"--flagfile={path}"])) == [f"--data={value}"]


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_each_shipped_flagfile_is_a_complete_command(path):
    is_study = path.stem.startswith("sweep")
    parsed = invocation("sweep" if is_study else "evaluate", f"--flagfile={path}")
    assert parsed.flags["data"]
    assert parsed.workdir.name == path.stem
    assert not is_study or len(plan_trials(parsed.settings, parsed.flags["vary"])) > 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--dictionary.atom=3"], "Did you mean: dictionary.atoms"),
        (["--cnn.dropout=85"], "--cnn.dropout is 85.0, but must be below 1"),
        (["--cnn.steps=many"], "--cnn.steps is 'many', but must be a whole number"),
        (["--recipe=sinergy"], "one of default, squares, synergy, two_stage"),
        (["--overwrite", "false"], "Unexpected argument 'false'"),
        (["--flagfile=nowhere.flags"], "nowhere.flags"),
        (["--workdir="], "--workdir is missing"),
        (["--data=nowhere.csv"], "nowhere.csv"),
        (["--evaluation.compare=synergy", "--cnn.weights=gone", "--evaluation.folds=2"], "gone"),
        (["--covariates=psa"], "needs psa, but no lesion"),
        (["--evaluation.folds=1000000000"], "must be below 1001"),
        (["--evaluation.resamples=1000000000"], "must be below 100001"),
        (["--evaluation.folds=9"], "too few patients"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_no_folder(flags, message, tmp_path, capsys):
    start = [
        "evaluate",
        "--data=phantom",
        "--cohort.phantom_patients=8",
        f"--workdir={tmp_path}/run",
    ]
    assert main([*start, *flags]) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "run").exists()


def test_help_loads_no_numerical_library():
    code = (
        "from pca_jax.cli.main import *; main(['sweep', '--help']); print('numpy' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "--dictionary.atoms=100" in output
    assert output.endswith("False\n")


def test_a_setting_of_another_recipe_is_named(tmp_path, capsys):
    start = ["--data=phantom", "--cohort.phantom_patients=8", f"--workdir={tmp_path}"]
    message = "--cnn.dropout has no effect without --recipe=synergy"
    assert main(["sweep", *start, "--vary=cnn.dropout=0,0.5"]) == 2
    assert message in capsys.readouterr().err
    assert main(["train", *start, "--cnn.dropout=0.5"]) == 0
    assert message in capsys.readouterr().err
    assert main(["train", *start, "--overwrite", "--logistic.search_folds=2"]) == 0
    assert "no effect" not in capsys.readouterr().err


def test_flags_that_format_1_wrote_keep_their_meaning(tmp_path):
    flags = "--data=phantom\n--workdir=w\n--recipe=default\n--modalities=adc,ktrans_scaled\n"
    flags += "--evaluation.compare=default,synergy\n--vary=recipe=default,synergy\n"
    (tmp_path / "old").write_text(
        f"# To repeat this run: pca-jax sweep --flagfile=THIS_FILE\n{flags}"
    )
    (tmp_path / "typed").write_text(flags)
    old, typed = (invocation("sweep", f"--flagfile={tmp_path / k}").flags for k in ("old", "typed"))
    assert (old["recipe"], old["evaluation.compare"]) == ("squares", ("squares", "synergy"))
    assert (old["vary"], old["relative_ktrans"]) == (["recipe=squares,synergy"], False)
    assert old["unrelated_images"] == ("ktrans_scaled",)
    assert (typed["recipe"], typed["relative_ktrans"]) == ("default", True)
