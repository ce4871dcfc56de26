"""Steps that several commands share."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pca_jax.cli.invocation import Invocation
from pca_jax.data.cohort import Cohort
from pca_jax.data.loading import load_cohort
from pca_jax.errors import InputError
from pca_jax.evaluation.prediction import require_suitable
from pca_jax.evaluation.result import Evaluation
from pca_jax.progress import say
from pca_jax.settings import Settings, why_idle
from pca_jax.settings.naming import flatten, override
from pca_jax.storage.cache import Cache
from pca_jax.storage.model import MANIFEST, Model, load
from pca_jax.wording import with_interval

CACHE, FOLDS = "cache", "folds"
SHOWN_REMARKS = 5


def read_cohort(invocation: Invocation, settings: Settings) -> Cohort:
    cohort = load_cohort(invocation.flags["data"], settings)
    say(f"{len(cohort)} lesions of {len(set(cohort.patients))} patients.")
    remarks = [
        *(
            f"Lesion {one.lesion} of {one.patient} is excluded: {one.reason}."
            for one in cohort.excluded
        ),
        *cohort.remarks,
    ]
    for remark in remarks[:SHOWN_REMARKS]:
        say(remark)
    if len(remarks) > SHOWN_REMARKS:
        say(f"pca-jax check shows {len(remarks) - SHOWN_REMARKS} more exclusions and remarks.")
    return cohort


def mention_idle(settings: Settings, recipes: Collection[str]) -> None:
    """Name a changed setting that none of `recipes` reads, as --recipe is easily forgotten."""
    changed = dict(flatten(settings).items() - flatten(Settings()).items())
    if reasons := sorted(filter(None, (why_idle(name, recipes) for name in changed))):
        say(reasons[0])


def read_model_and_cohort(invocation: Invocation) -> tuple[Model, Cohort]:
    """The flags say how to read the data and where a moved backbone is; the model says the rest."""
    model, flags = load(invocation.flags["model"]), invocation.flags
    moved = {name: flags[name] for name in flags if name.startswith("backbone.") and flags[name]}
    settings = replace(override(model.settings, moved), cohort=invocation.settings.cohort)
    model = replace(model, settings=settings)
    cohort = read_cohort(invocation, model.settings)
    require_suitable(model, cohort)
    return model, cohort


def read_reused(invocation: Invocation) -> list[Model]:
    """The models of `--reuse`: an evaluation's folds, or one model."""
    if not invocation.flags["reuse"]:
        return []
    folder = Path(invocation.flags["reuse"])
    if folder.resolve() == invocation.workdir.resolve():
        raise InputError(
            f"The run to reuse is in {folder}. Give another --workdir for the new one."
        )
    folds = sorted(path.parent for path in folder.glob(f"{FOLDS}/*/{MANIFEST}"))
    return [load(one) for one in folds or [folder]]


def run_cache(invocation: Invocation) -> Cache:
    reused = invocation.flags.get("reuse")
    return Cache(invocation.workdir / CACHE, (Path(reused) / CACHE,) if reused else ())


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
