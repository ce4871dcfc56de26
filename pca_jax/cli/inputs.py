"""Reading what a command's flags name: the cohort, a model, an earlier run and the cache."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from pca_jax.cli.invocation import Invocation
from pca_jax.data.cohort import Cohort
from pca_jax.data.loading import load_cohort
from pca_jax.data.tables.covariates import abridged
from pca_jax.errors import InputError
from pca_jax.progress import say
from pca_jax.recipes import BUILT_IN
from pca_jax.recipes.options import as_given, declarations, why_idle
from pca_jax.running.cache import Cache
from pca_jax.running.method import Method, needs_of, scorable
from pca_jax.running.scale import off_scale
from pca_jax.settings import Settings
from pca_jax.storage.model import MANIFEST, Model, load

CACHE, FOLDS = "cache", "folds"
SHOWN_REMARKS = 5
# A clause, or else a sentence, that advises one of the flags that only training takes.
ADVISING_CLAUSE = re.compile(r", or [^.,]*--(modalities|covariates)[^.]*")
ADVISING_SENTENCE = re.compile(r"(?<=\.) [A-Z][^.]*--(modalities|covariates)[^.]*\.")


def read_cohort(invocation: Invocation, runs: Sequence[Settings]) -> Cohort:
    """One reading that serves all the runs: the longest reach, and all the images named."""
    modalities = tuple(dict.fromkeys(name for run in runs for name in run.modalities))
    settings = replace(runs[0], modalities=modalities, cohort=invocation.settings.cohort)
    return load_cohort(invocation.flags["data"], settings, needs_of(runs))


def describe_cohort(cohort: Cohort) -> None:
    excluded = f", after excluding {len(cohort.excluded)}" if cohort.excluded else ""
    say(f"{len(cohort)} lesions of {len(set(cohort.patients))} patients{excluded}.")
    remarks = [
        *(f"Lesion {k.lesion} of {k.patient} is excluded: {k.reason}." for k in cohort.excluded),
        *cohort.remarks,
    ]
    for remark in (*cohort.cautions, *remarks[:SHOWN_REMARKS]):
        say(remark)
    if len(remarks) > SHOWN_REMARKS:
        say(f"pca-jax check shows {len(remarks) - SHOWN_REMARKS} more exclusions and remarks.")


def mention_idle(settings: Settings, methods: Sequence[Method]) -> None:
    """Name a changed setting that no recipe in use reads, as --recipe is easily forgotten."""
    defaults = {name: default for name, _, default in declarations(BUILT_IN)}
    recipes = [method.settings.recipe for method in methods]
    changed = (name for name, value in settings.options if value != defaults.get(name, value))
    reasons = list(filter(None, (why_idle(name, recipes) for name in changed)))
    named = set(settings.covariates) - set(Settings().covariates)
    if named and not any(method.recipe.covariates for method in methods):
        reasons.append(f"--covariates has no effect, as {methods[0].name} reads no table column.")
    if reasons:
        say(reasons[0])


def read_model(invocation: Invocation) -> Model:
    """The flags say how to read the data and where moved weights are; the model says the rest."""
    flags = invocation.flags
    own = declarations([*BUILT_IN, *filter(None, [flags["recipe"]])])
    paths = {name: flags[name] for name, declared, _ in own if declared.path and flags.get(name)}
    model = load(flags["model"], flags["recipe"] or None, paths)
    if name := flags.get("evaluation.name"):
        named = replace(model.settings.evaluation, name=name)
        model = replace(model, settings=replace(model.settings, evaluation=named))
    return model


def read_cohort_for(model: Model, invocation: Invocation) -> Cohort:
    method = Method.of(model.settings, model.recipe())
    with _without_training_advice(method):
        return scorable(read_cohort(invocation, [as_given(model.settings)]), method)


def read_model_and_cohort(invocation: Invocation) -> tuple[Model, Cohort]:
    cohort = read_cohort_for(model := read_model(invocation), invocation)
    off_scale(cohort, model.typical)
    describe_cohort(cohort)
    return model, cohort


@contextmanager
def _without_training_advice(method: Method) -> Iterator[None]:
    """A model's inputs are fixed, so the commands that take one have no flags to choose them."""
    try:
        yield
    except InputError as error:
        text = ADVISING_SENTENCE.sub("", ADVISING_CLAUSE.sub("", str(error)))
        if text == str(error):
            raise
        inputs = abridged([*method.settings.modalities, *method.recipe.covariates])
        raise InputError(
            f"{text}\nThis model reads {inputs}. For data without those, train another model."
        ) from None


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
    return [load(one, invocation.settings.recipe) for one in folds or [folder]]


def run_cache(invocation: Invocation) -> Cache:
    reused = invocation.flags.get("reuse")
    return Cache(invocation.workdir / CACHE, (Path(reused) / CACHE,) if reused else ())
