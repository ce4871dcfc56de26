"""What a command prints of its result."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pca_jax.data.cohort import Cohort
from pca_jax.evaluation.result import Evaluation
from pca_jax.wording import with_interval


def announce(evaluation: Evaluation, page: Path) -> None:
    metrics = evaluation.metrics
    print(describe_auc(metrics["auc"], evaluation.cohort))
    if "within_site_auc" in metrics:
        print(f"  Within sites: {with_interval(metrics['within_site_auc'], '.3f')}.")
    for name, other in (metrics.get("recipes", {}) | metrics["baselines"]).items():
        if other["auc"]["value"] is not None:
            print(
                f"  {name}: {other['auc']['value']:.3f}. The AUC of {evaluation.name} minus this "
                f"is {with_interval(other['difference'], '+.3f')}."
            )
    print(f"Report: {page}")


def describe_auc(auc: Mapping[str, Any], cohort: Cohort) -> str:
    return f"AUC {with_interval(auc, '.3f')}" + (" on synthetic data" if cohort.synthetic else "")
