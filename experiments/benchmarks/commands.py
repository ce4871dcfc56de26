"""What a user waits for: each command in a new process, on a small and a large cohort."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from experiments.benchmarks.download import write_download
from experiments.benchmarks.timing import FAILED, Context, in_new_process, peak_gb
from pca_jax.progress import say

PROGRAM = Path(sys.executable).with_name("pca-jax")
# By its name in the table, each command's arguments. Its run folder has that name too.
COMMANDS = {
    "check": ["check"],
    "evaluate": ["evaluate", "--evaluation.folds=3"],
    "train": ["train"],
    "predict": ["predict", "--model=train/model"],
    "extract": ["extract", "--model=train/model"],
}


@dataclass(frozen=True, kw_only=True)
class Wait:
    command: str
    cohort: str
    seconds: float
    peak_gb: float
    agreement: str  # blank unless the command failed


def run(context: Context) -> list[Wait]:
    waits = []
    for cohort, patients in [("Small", 8), ("Large", context.size(204, 0))]:
        if not patients:
            continue
        (folder := context.scratch / cohort).mkdir()
        # Linux counts this process's memory towards its children's peak, so it must stay small.
        given = context.download if cohort == "Small" else None
        download = given or in_new_process(write_download, folder / "download", patients)
        waits += [
            _time(name, cohort, [*one, f"--data={download}"], folder)
            for name, one in COMMANDS.items()
        ]
    return waits


def _time(name: str, cohort: str, arguments: list[str], folder: Path) -> Wait:
    start, log = time.perf_counter(), folder / "log.txt"
    with log.open("w") as output:
        command = [str(PROGRAM), *arguments, f"--workdir={name}"]
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    say(log.read_text() if process.returncode else f"{name}, {cohort}: {seconds:.1f} s")
    failure = FAILED if process.returncode else ""
    return Wait(
        command=name, cohort=cohort, seconds=seconds, peak_gb=peak_gb(usage), agreement=failure
    )
