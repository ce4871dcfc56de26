import os
import signal
import subprocess
import sys

import pytest

from pca_jax.cli.process import stopping_on_interrupt
from tests.runs import MAIN


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_ctrl_c_that_lands_in_a_finaliser_still_counts():
    class Garbage:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt), stopping_on_interrupt():
        Garbage()


def test_an_ascii_locale_prints_units(tmp_path):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    flags = "check", "--data=phantom", "--cohort.phantom_patients=1", f"--workdir={tmp_path}/é"
    for arguments in (flags, ("check", "--help")):
        command = [sys.executable, "-c", MAIN, *arguments]
        done = subprocess.run(
            command, env=os.environ | ascii_only, capture_output=True, check=False
        )
        assert done.returncode == 0, done.stderr
    assert b"mm\\xb2/s" in done.stdout
