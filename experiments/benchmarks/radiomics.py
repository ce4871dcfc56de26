"""From files to a cross-validated AUC, beside PyRadiomics and scikit-learn on the same folds.

Each side's time is that of a new process, with its imports.
"""

import subprocess
import sys
from pathlib import Path

from experiments.benchmarks.timing import Context, Row, compare, require, time_once
from pca_jax.data.phantom import write_phantom
from pca_jax.progress import say
from pca_jax.settings import CohortSettings

OURS = """
import sys
from pca_jax import Settings, evaluate, load_cohort, override
result = evaluate(load_cohort(sys.argv[1]), override(Settings(), {"evaluation.extras": False}))
result.predictions.to_csv(sys.argv[2])
print(result.metrics["auc"]["value"])
"""
PEERS = {"Original": "PyRadiomics", "Original,Wavelet": "PyRadiomics with wavelet filters"}


def run(context: Context) -> list[Row]:
    if not context.radiomics_python:
        say("The stage radiomics is left out, as it needs --radiomics_python.")
        return []
    settings = CohortSettings(phantom_patients=context.size(130, 24))
    table = context.table or write_phantom(context.scratch, settings)
    folds = context.scratch / "folds.csv"
    peer = context.radiomics_python, "-P", Path(__file__).with_name("radiomics_peer.py")
    ours = time_once(lambda: _auc(sys.executable, "-c", OURS, table, folds))
    lesions, rows = len(folds.read_text().splitlines()) - 1, []
    stage = f"files to an AUC, {lesions} {'real' if context.table else 'synthetic'} lesions"
    for filters, name in PEERS.items():
        theirs = time_once(lambda filters=filters: _auc(*peer, table, folds, filters))  # type: ignore[misc]
        aucs = f"AUC {ours.result:.3f} and {theirs.result:.3f}"
        rows.append(
            compare(stage, name, 5, ours, theirs, require(ours.result > theirs.result, aucs))
        )
    return rows


def _auc(*command: str | Path) -> float:
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
