"""Time each stage beside its peers, and each command from a cold start.

python -m experiments.benchmark --workdir=DIR [--stages=NAME,...] [--quick]
"""

import importlib
import json
import os
import tempfile
import time
import traceback
from dataclasses import asdict
from pathlib import Path
from typing import Any

from absl import app, flags

from experiments.benchmarks.timing import FAILED, Context, Row, in_new_process
from pca_jax.cli.process import ALLOCATOR
from pca_jax.files import write_json
from pca_jax.progress import say

STAGES = (
    *("sparse_coding", "dictionary", "cifar_net", "views", "statistics", "boosting", "reading"),
    *("backbone", "leave_one_out", "study", "tofts", "radiomics", "whole_method", "commands"),
)
ON_REQUEST = ("scaling", "device")
EVERY_STAGE = (*STAGES, *ON_REQUEST)

WORKDIR = flags.DEFINE_string("workdir", None, "Where benchmark.json goes.", required=True)
DATA = flags.DEFINE_string("data", "", "A PROSTATEx download; blank for a generated one.")
TABLE = flags.DEFINE_string("table", "", "A lesion table for radiomics; blank for a generated one.")
RADIOMICS = flags.DEFINE_string("radiomics_python", "", "A Python that has PyRadiomics.")
QUICK = flags.DEFINE_boolean("quick", False, "Use tiny inputs, only to see that each stage runs.")
CHOSEN = flags.DEFINE_list(
    "stages", list(STAGES), f"What to time; also {', '.join(ON_REQUEST)}. Blank to only print."
)
flags.register_validator("stages", lambda names: set(names) <= set(EVERY_STAGE), "see --help")

Record = dict[str, Any]


def main(_: list[str]) -> None:
    # Every process starts with nothing compiled, as on the first run after installing.
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    # These are as the commands have them. The peers get the allocator's settings too.
    os.environ["JAX_CPU_ENABLE_ASYNC_DISPATCH"] = "false"
    os.environ.update({name: str(size) for name, (_, size) in ALLOCATOR.items()})
    if not QUICK.value:
        os.environ.pop("OMP_WAIT_POLICY", None)  # the peers' threads are fastest if they may spin
    workdir = Path(WORKDIR.value).expanduser().resolve()
    (workdir / "stages").mkdir(parents=True, exist_ok=True)
    download, table = (Path(flag.value).resolve() if flag.value else None for flag in (DATA, TABLE))
    failed = []
    for name in CHOSEN.value:
        start = time.perf_counter()
        with tempfile.TemporaryDirectory(dir=workdir) as scratch:
            context = Context(Path(scratch), download, table, RADIOMICS.value, QUICK.value)
            try:
                records = in_new_process(_run_stage, name, context)
            except Exception:
                traceback.print_exc()
                records = []
                failed.append(name)
        # On tiny inputs, two sides may disagree by chance. A command must still succeed.
        judged = [one for one in records if "command" in one or not QUICK.value]
        failed += {name for record in judged if FAILED in record["agreement"]}
        write_json(workdir / "stages" / f"{name}.json", records)
        _gather(workdir)
        say(f"The stage {name} took {time.perf_counter() - start:.0f} s.")
    rows, commands = _gather(workdir)
    print(peer_table(rows), command_table(commands), sep="\n\n")
    if failed:
        raise SystemExit(f"error: these stages failed: {', '.join(failed)}.")


def peer_table(rows: list[Record]) -> str:
    """Markdown, with each ratio that misses its goal in bold."""
    lines = [
        "| Stage | Peer | Ours (s) | Peer (s) | Ratio | Goal | Compiling (s) | Checks |",
        "|---|---|--:|--:|--:|--:|--:|---|",
    ]
    for row in rows:
        bold = "**" if row["ratio"] < row["goal"] else ""
        compiling = f"{row['compile_seconds']:.1f}" if row["compile_seconds"] >= 0.05 else ""
        lines.append(
            "| {stage} | {peer} | {seconds:.3g} | {peer_seconds:.3g} | {0}{ratio:.2f}{0} "
            "| {goal:g} | {1} | {agreement} |".format(bold, compiling, **row)
        )
    return "\n".join(lines)


def command_table(commands: list[Record]) -> str:
    """Markdown, with a column for each cohort."""
    cohorts = list(dict.fromkeys(one["cohort"] for one in commands))
    cells: dict[str, dict[str, str]] = {}
    for one in commands:
        cell = one["agreement"] or "{seconds:.1f} s, {peak_gb:.1f} GB".format(**one)
        cells.setdefault(one["command"], dict.fromkeys(cohorts, ""))[one["cohort"]] = cell
    lines = [f"| Command | {' | '.join(cohorts)} |", "|---|" + "--:|" * len(cohorts)]
    lines += [f"| `{name}` | {' | '.join(row.values())} |" for name, row in cells.items()]
    return "\n".join(lines) if commands else ""


def _run_stage(name: str, context: Context) -> list[Record]:
    try:
        stage = importlib.import_module(f"experiments.benchmarks.{name}")
    except ModuleNotFoundError as error:
        raise RuntimeError(f'{error}. Install the peers: pip install -e ".[bench]"') from None
    return [
        asdict(one) | ({"ratio": one.ratio} if isinstance(one, Row) else {})
        for one in stage.run(context)
    ]


def _gather(workdir: Path) -> tuple[list[Record], list[Record]]:
    """Join the latest results of each stage, from this run or an earlier one."""
    paths = [workdir / "stages" / f"{name}.json" for name in EVERY_STAGE]
    records = [one for path in paths if path.exists() for one in json.loads(path.read_text())]
    rows, commands = ([one for one in records if key in one] for key in ("peer", "command"))
    write_json(workdir / "benchmark.json", rows)
    write_json(workdir / "commands.json", commands)
    return rows, commands


if __name__ == "__main__":
    app.run(main)
