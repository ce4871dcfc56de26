"""Taking fitted extractors from an earlier run, without a leak."""

from collections.abc import Sequence
from dataclasses import replace

from pca_jax.data.cohort import Cohort
from pca_jax.errors import InputError
from pca_jax.recipes import build_recipe
from pca_jax.recipes.options import all_values, of_model, override
from pca_jax.running.method import Method, extractor_key
from pca_jax.running.scale import off_scale
from pca_jax.settings import Settings
from pca_jax.settings.naming import as_text
from pca_jax.storage.model import Model
from pca_jax.storage.provenance import changed_code, source_of


def choose_donor(
    models: Sequence[Model], method: Method, training: Cohort, test: Cohort
) -> Model | None:
    """Of the models whose extractors saw no test patient, the one that saw most of `training`."""
    if not models or not any(one.fit for one in method.recipe.extractors):
        return None
    for settings in {of_model(model.settings) for model in models}:
        _require_same_extractors(settings, of_model(method.settings))
    blind = [model for model in models if not model.has_seen(test).any()]
    if not blind:
        raise InputError(
            "Reuse would leak: the extractors were trained on test patient "
            f"{test.patients[models[0].has_seen(test)][0]} of {test.source}. Reuse an evaluation "
            "with the same folds, or a model of other patients."
        )
    donor = max(blind, key=lambda model: model.has_seen(training).sum())
    is_edited = donor.source and donor.source != source_of(donor.settings.recipe)
    if is_edited or changed_code(donor.code, donor.settings, "learning"):
        raise InputError(
            "The recipe's code has changed since the extractors to reuse were fitted. Leave out "
            "--reuse: in the same --workdir, the stages that did not change are kept anyway."
        )
    off_scale(training, donor.typical)
    return donor


def _require_same_extractors(theirs: Settings, wanted: Settings) -> None:
    """Name the first setting whose old value would change an extractor that learns."""
    needed = _learning_stages(wanted)
    if needed <= _learning_stages(theirs):
        return
    old, new = all_values(theirs), all_values(wanted)
    for name in (name for name in old if name in new and old[name] != new[name]):
        try:
            is_cause = not needed <= _learning_stages(override(wanted, {name: old[name]}))
        except InputError:  # it goes with another setting
            is_cause = True
        if is_cause:
            raise InputError(
                f"The extractors to reuse were fitted with --{name}={as_text(old[name])}, not "
                f"{as_text(new[name])}. Start with --flagfile and their run.flags."
            )
    raise InputError("The extractors to reuse are not this recipe's. Start with their run.flags.")


def _learning_stages(settings: Settings) -> set[str]:
    recipe = build_recipe(replace(settings, seed=0))
    return {extractor_key(one, settings, recipe) for one in recipe.extractors if one.fit}
