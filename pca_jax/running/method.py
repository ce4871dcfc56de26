"""A recipe with its settings, and all that can be decided or refused before any training."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from pca_jax.data.cohort import Cohort, Needs
from pca_jax.data.loading import named_modalities
from pca_jax.data.tables.covariates import (
    ZONE,
    cell,
    expand_covariates,
    is_given,
    require_covariates,
)
from pca_jax.digest import stage_digest
from pca_jax.errors import InputError
from pca_jax.inspection import is_ours
from pca_jax.modalities import DEFAULT_MODALITIES
from pca_jax.recipes import BASELINE, build_recipe
from pca_jax.recipes.options import override
from pca_jax.settings import Settings
from pca_jax.settings.naming import as_text
from pca_jax.stages import Extractor, Head, Recipe


class Method(NamedTuple):
    """The keys cover each stage's settings and code, and what the stage is shown of a cohort."""

    settings: Settings  # with the modalities and covariates spelled out
    recipe: Recipe
    extractor_keys: dict[str, str]
    head_keys: dict[str, str]  # the recipe's own head first, then its comparisons

    @classmethod
    def of(cls, settings: Settings, recipe: Recipe | None = None) -> Self:
        recipe = recipe or build_recipe(settings)
        extractors = {one.name: extractor_key(one, settings, recipe) for one in recipe.extractors}
        heads, shown = _heads(settings, recipe), shown_key(settings, recipe)
        # A head that has several names is fitted once, under its first.
        first = {id(head): name for name, head in reversed(heads.items())}
        keys = {
            name: stage_digest(first[id(head)], head, recipe.training_views, shown)
            for name, head in heads.items()
        }
        return cls(settings, recipe, extractors, keys)

    @property
    def name(self) -> str:
        return as_text(self.settings.recipe)

    @property
    def heads(self) -> dict[str, Head]:
        return _heads(self.settings, self.recipe)

    def image_of(self, extractor: Extractor) -> str:
        """The image column that an extractor is named after; blank if there is none."""
        return _image_of(extractor, self.settings)


def shown_key(settings: Settings, recipe: Recipe) -> tuple:
    relative = relative_images(settings, recipe)
    return settings.modalities, relative, recipe.reach_mm, recipe.allows_missing


def extractor_key(extractor: Extractor, settings: Settings, recipe: Recipe) -> str:
    """A user's extractor may read any image that it is shown. Ours read those that they name."""
    modalities, relative, *rest = shown_key(settings, recipe)
    if is_ours(extractor.apply):
        image = _image_of(extractor, settings)
        modalities, relative = (), tuple(one for one in relative if image in (one, ""))
    return stage_digest(extractor, modalities, relative, rest)


def relative_images(settings: Settings, recipe: Recipe) -> tuple[str, ...]:
    """The maps that are divided by their level for this recipe. Unitless ones always are."""
    records = map(settings.modality, settings.modalities if recipe.is_scale_free else ())
    return tuple(one.name for one in records if one.scale_varies and one.quantity)


def needs_of(runs: Sequence[Settings]) -> Needs:
    """What a cohort must hold to serve all of these, before it is known which images it has."""
    recipes = [
        build_recipe(replace(one, modalities=_modalities(one, DEFAULT_MODALITIES))) for one in runs
    ]
    baseline = build_recipe(replace(runs[0], recipe=BASELINE, modalities=DEFAULT_MODALITIES))
    return Needs(
        reach_mm=max(Needs().reach_mm, baseline.reach_mm, *(recipe.reach_mm for recipe in recipes)),
        covariates=tuple(dict.fromkeys(name for recipe in recipes for name in recipe.covariates)),
        allows_missing=all(recipe.allows_missing for recipe in recipes),
        is_scale_free=all(recipe.is_scale_free for recipe in recipes),
    )


def plan_training(cohort: Cohort, runs: Sequence[Settings]) -> tuple[Cohort, list[Method]]:
    """The lesions that all of the runs can learn from, and each run's method."""
    methods = [_method_for(cohort, settings) for settings in runs]
    if all(one.label is None for one in cohort.lesions):
        raise InputError(
            f"No lesion in {cohort.source} has a label. Training needs a column label, or "
            "--cohort.label_column; predict scores lesions without one."
        )
    cohort = cohort.excluding(lambda one: "it has no label" if one.label is None else "")
    for method in methods:
        cohort = scorable(cohort, method)
    if len(set(cohort.labels)) < 2:
        raise InputError(
            f"Every label in {cohort.source} is {cohort.labels[0]}. Training needs both classes."
        )
    return cohort, [_adjusted(method, cohort) for method in methods]


def check_training(method: Method, training: Cohort) -> None:
    for head in method.heads.values():
        if head.check:
            head.check(training)


def scorable(cohort: Cohort, method: Method) -> Cohort:
    """Without the lesions that lack an image which the recipe cannot do without."""
    wanted = method.settings.modalities
    if method.recipe.reach_mm > cohort.reach_mm and wanted:
        raise InputError(
            f"The recipe reaches {method.recipe.reach_mm:g} mm, but {cohort.source} was cropped to "
            f"{cohort.reach_mm:g} mm. Pass the same settings to load_cohort."
        )
    if method.recipe.allows_missing:
        return cohort
    _require_images(cohort, wanted)
    require_covariates(cohort, method.recipe.covariates)
    if not (complete := cohort.having(wanted)).lesions:
        raise InputError(f"No lesion in {cohort.source} has all of {', '.join(wanted)}.")
    return complete


def blank_warnings(cohort: Cohort, recipe: Recipe) -> list[str]:
    how = "without it" if recipe.allows_missing else "as an average training lesion would be"
    warnings = [
        f"{blanks} of {len(cohort)} lesions have no {column}, and are scored {how}. Fill it in "
        "where you can."
        for column in recipe.covariates
        if column not in cohort.features
        and (blanks := sum(not cell(one, column) for one in cohort.lesions))
    ]
    if unread := set(cohort.features) - set(recipe.covariates):
        warnings.append(f"The recipe does not read {len(unread)} of the table's features.")
    return warnings


def _method_for(cohort: Cohort, settings: Settings) -> Method:
    modalities = _modalities(settings, cohort.modalities)
    _require_images(cohort, modalities)
    wanted = dict.fromkeys([*expand_covariates(settings.covariates, cohort), *cohort.features])
    covariates = tuple(name for name in wanted if name != ZONE or is_given(cohort.lesions, ZONE))
    method = Method.of(replace(settings, modalities=modalities, covariates=covariates))
    require_covariates(cohort, method.recipe.covariates)
    return method


def _adjusted(method: Method, cohort: Cohort) -> Method:
    changes = method.recipe.adjust(cohort.without_labels()) if method.recipe.adjust else {}
    return Method.of(override(method.settings, changes)) if changes else method


def _modalities(settings: Settings, otherwise: tuple[str, ...]) -> tuple[str, ...]:
    named = named_modalities(settings)
    return otherwise if named is None else named


def _require_images(cohort: Cohort, modalities: Sequence[str]) -> None:
    if lacking := [k for k in modalities if not any(k in one.crops for one in cohort.lesions)]:
        raise InputError(
            f"{cohort.source} was loaded without {' and '.join(lacking)} images, which are needed. "
            "Check --modalities, and in Python pass the same settings to load_cohort."
        )


def _image_of(extractor: Extractor, settings: Settings) -> str:
    named = (one for one in settings.modalities if extractor.name.startswith(f"{one}."))
    return max(named, key=len, default="")


def _heads(settings: Settings, recipe: Recipe) -> dict[str, Head]:
    return {as_text(settings.recipe): recipe.head, **recipe.comparisons}
