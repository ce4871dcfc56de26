"""Decoding a file's pixels with pydicom.

The libraries behind the compressed formats can abort on a damaged file, or only print a complaint
and return wrong values. So they run in a child process, which is this module, and whose output is
read. One child serves any number of files, and ends with its parent.
"""

import atexit
import faulthandler
import os
import pickle
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from pca_jax.data.images.common import Unusable

MAX_SECONDS = 300  # for one file
_COMPLAINT = re.compile(rb"corrupt|premature|invalid|bogus|error|damaged", re.IGNORECASE)

_idle: list[subprocess.Popen] = []


def decode(path: Path) -> np.ndarray:
    import pydicom

    dataset = pydicom.dcmread(path, force=True)
    meta = dataset.file_meta
    meta.TransferSyntaxUID = meta.get("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian)
    with suppress(NotImplementedError):
        if pydicom.pixels.get_decoder(meta.TransferSyntaxUID).is_available:
            return pydicom.pixels.pixel_array(dataset)
    raise Unusable("has a compression that cannot be read here. Export it uncompressed.")


def decode_apart(path: Path) -> np.ndarray:
    """Like `decode`, but whatever a damaged file does to the decoder becomes an exception."""
    try:
        child = _idle.pop()
    except IndexError:
        child = _start()
    assert child.stdin and child.stdout
    try:
        pickle.dump(path.absolute(), child.stdin)
        child.stdin.flush()
        answer = pickle.load(child.stdout)
        if isinstance(answer, str):
            raise Unusable(answer)
    except BaseException:
        _stop(child)
        raise
    _idle.append(child)
    return answer


def _start() -> subprocess.Popen:
    child = subprocess.Popen(
        [sys.executable, "-P", "-W", "ignore", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,  # so that Ctrl-C does not look like a damaged file
    )
    if not (child.stdout and child.stdout.read(1)):
        _stop(child)
        raise Unusable("is compressed, and the decoder did not start. Export it uncompressed.")
    return child


def _stop(child: subprocess.Popen) -> None:
    child.kill()
    child.communicate()


@atexit.register
def _stop_all() -> None:
    while _idle:
        _stop(_idle.pop())


def _serve() -> None:
    """Answer each path with its pixels or a reason. On any damage, end without an answer."""
    with os.fdopen(os.dup(1), "wb") as answers, tempfile.TemporaryFile(buffering=0) as printed:
        for stream in (1, 2):
            os.dup2(printed.fileno(), stream)
        answers.write(b"\n")
        while True:
            answers.flush()
            path, start = pickle.load(sys.stdin.buffer), printed.tell()
            faulthandler.dump_traceback_later(MAX_SECONDS, exit=True)
            try:
                answer: np.ndarray | str = decode(path)
            except Unusable as error:
                answer = str(error)
            faulthandler.cancel_dump_traceback_later()
            printed.seek(start)
            if _COMPLAINT.search(printed.read()):
                return
            pickle.dump(answer, answers)


if __name__ == "__main__":
    _serve()
