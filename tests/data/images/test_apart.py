"""Child processes, and libraries that fail to load."""

import os
import signal
import subprocess
import sys
import time

import pytest

from pca_jax.data.images import apart
from pca_jax.data.images.common import reading
from tests.data.writers import save_series, scan

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks at /proc")


def python(code, folder):
    path = os.pathsep.join([str(folder), *sys.path])
    return subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, env=os.environ | {"PYTHONPATH": path}
    )


def has_ended(pid):
    for _ in range(300):
        try:
            with open(f"/proc/{pid}/stat") as status:  # noqa: PTH123
                if status.read().rpartition(")")[2].split()[0] == "Z":
                    return True
        except (FileNotFoundError, ProcessLookupError):
            return True
        time.sleep(0.1)
    return False


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_no_child_outlives_its_parent(tmp_path, sent):
    code = """if True:
        import os, signal, time
        from pca_jax.data.images.apart import call_apart
        signal.signal(signal.SIGINT, signal.default_int_handler)
        print(call_apart(os.getpid)[0], flush=True)
        call_apart(time.sleep, 600)
    """
    with python(code, tmp_path) as parent:
        child = int(parent.stdout.readline())
        time.sleep(0.2)
        parent.send_signal(sent)
    assert has_ended(child)


def test_a_child_that_died_while_idle_is_replaced():
    first = apart.call_apart(os.getpid)[0]
    apart._idle[-1].kill()
    apart._idle[-1].wait()
    assert apart.call_apart(os.getpid)[0] != first


def test_a_forked_process_has_children_of_its_own(tmp_path):
    code = """if True:
        import os
        from pca_jax.data.images.apart import call_apart
        first = call_apart(os.getpid)[0]
        if os.fork():
            os.wait()
        print(call_apart(os.getpid)[0] == first, flush=True)
    """
    assert python(code, tmp_path).communicate()[0].split() == [b"False", b"True"]


def test_a_folder_named_dl_does_not_break_reading(tmp_path):
    (tmp_path / "dl").mkdir()
    path = save_series(tmp_path / "scan", scan())[0]
    code = f"""if True:
        from pathlib import Path
        from pca_jax.data.images.dicom.frames import read_frames
        print(len(read_frames(Path({str(path)!r}))))
        import dl
        print(dl.__name__)
    """
    assert python(code, tmp_path).communicate()[0].split() == [b"1", b"dl"]


def test_a_library_that_fails_to_load_is_not_called_damage(tmp_path, monkeypatch):
    (tmp_path / "broken_library.py").write_text("None.missing")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ImportError, match=r"reads a\.dcm failed"), reading(tmp_path / "a.dcm"):
        __import__("broken_library")
