"""What a user waits for: each command in a new process, on a small and a large cohort."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from experiments.benchmarks.download import write_download
from experiments.benchmarks.exam import write_exams
from experiments.benchmarks.timing import FAILED, Context, in_new_process, peak_gb
from pca_jax.progress import say

PROGRAM = Path(sys.executable).with_name("pca-jax")
# By its name in the table, each command's arguments.
COMMANDS = {
    "check": "check",
    "evaluate": "evaluate",
    "sweep, 4 trials": "sweep --vary=seed=0,1,2,3",
    "train": "train --workdir=default",
    "predict": "predict --model=default",
    "predict --model=prostatex": "predict --model=prostatex",
    "extract": "extract --model=default",
    "update": "update --model=../elsewhere",
    "train --recipe=synergy": "train --recipe=synergy --workdir=synergy",
    "predict, synergy": "predict --model=synergy",
}
# Their time is the backbone's, which has a stage of its own.
ON_SMALL_ONLY = {
    "train --recipe=two_stage": "train --recipe=two_stage --workdir=two_stage",
    "predict, two_stage": "predict --model=two_stage",
}


@dataclass(frozen=True, kw_only=True)
class Wait:
    command: str
    cohort: str
    seconds: float
    peak_gb: float
    agreement: str  # blank unless the command failed


def run(context: Context) -> list[Wait]:
    # A model to update must not have seen the patients.
    _time("train elsewhere", "train --workdir=elsewhere", "phantom", context.scratch)
    waits = _time_cohort(context, "Small", context.download, patients=8, exams=1)
    if not context.quick:
        waits += _time_cohort(context, "Large", None, patients=100, exams=4)
    return waits


def _time_cohort(
    context: Context, name: str, download: Path | None, patients: int, exams: int
) -> list[Wait]:
    (folder := context.scratch / name).mkdir()
    # Linux counts this process's peak memory towards its children's, so others write the files.
    download = download or in_new_process(write_download, folder / "download", patients)
    table = in_new_process(write_exams, folder / "exams", exams)
    commands = COMMANDS | ON_SMALL_ONLY if name == "Small" else COMMANDS
    waits = [_time("maps", "maps", table, folder)]
    for command, arguments in commands.items():
        if name == "Small" and arguments.startswith(("evaluate", "sweep")):
            arguments += " --evaluation.folds=3"
        if context.quick and "--recipe" in arguments:
            arguments += " --cnn.steps=2 --boosting.trees=5 --backbone.pixels=64"
        waits.append(_time(command, arguments, download, folder))
    return waits


def _time(name: str, arguments: str, data: Path | str, folder: Path) -> Wait:
    """A run folder that the arguments name replaces the one given here."""
    command, *flags = arguments.split()
    start, log = time.perf_counter(), folder / "log.txt"
    with log.open("w") as output:
        process = subprocess.Popen(
            [PROGRAM, command, f"--data={data}", f"--workdir={name}", *flags],
            cwd=folder,
            stdout=output,
            stderr=output,
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    busy = usage.ru_utime + usage.ru_stime
    say(log.read_text() if process.returncode else f"{name}: {seconds:.1f} s, {busy:.1f} s of CPU")
    return Wait(
        command=name,
        cohort=folder.name,
        seconds=seconds,
        peak_gb=peak_gb(usage),
        agreement=FAILED if process.returncode else "",
    )
