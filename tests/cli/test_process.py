import os
import platform
import signal
import subprocess
import sys
import time

import pytest

from pca_jax.cli.process import stopping_on_interrupt
from tests.runs import MAIN, in_new_process


@pytest.mark.parametrize("seconds_of_work", [0, 8])
def test_a_ctrl_c_that_lands_in_a_finaliser_still_stops_the_work(seconds_of_work):
    class Garbage:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt), stopping_on_interrupt():
        Garbage()
        while time.monotonic() < start + seconds_of_work:
            time.sleep(0.01)
    assert time.monotonic() < start + 4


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


def test_a_command_finishes_its_files_when_its_reader_has_left(tmp_path):
    flags = "check", "--data=phantom", "--cohort.phantom_patients=1", f"--workdir={tmp_path}"
    command = [sys.executable, "-u", "-c", MAIN, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert (tmp_path / "lesions.csv").exists()


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")
@pytest.mark.parametrize(("own", "is_kept"), [({}, True), ({"MALLOC_TOP_PAD_": "0"}, False)])
def test_freed_memory_is_used_again_unless_the_user_has_tuned_the_allocator(own, is_kept):
    code = """if True:
        import resource
        from pca_jax.cli.process import prepare_process
        prepare_process()
        for _ in range(3):
            before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
            blocks = [b"x" * 2**20 for _ in range(30)]
            del blocks
        print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
    """
    faults = int(subprocess.check_output([sys.executable, "-c", code], env=os.environ | own))
    assert (faults < 10) == is_kept


def test_a_cache_that_cannot_be_written_goes_unnoticed():
    code = """if True:
        import os
        os.environ["XDG_CACHE_HOME"] = os.devnull
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
        from pca_jax.cli.process import prepare_process
        prepare_process()
        import jax
        print(jax.jit(lambda x: x + 1)(1))
    """
    done = in_new_process(code=code)
    assert (done.stdout, done.stderr) == ("2\n", "")
