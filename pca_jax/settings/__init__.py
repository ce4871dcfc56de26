"""Frozen settings: the only place where defaults live. Flags derive from these classes."""

from collections.abc import Collection
from dataclasses import dataclass, field

from pca_jax.settings.cohort import CohortSettings
from pca_jax.settings.default import LogisticSettings
from pca_jax.settings.fields import Group, setting
from pca_jax.settings.synergy import (
    BoostingSettings,
    CnnSettings,
    DictionarySettings,
    PretrainSettings,
    ViewSettings,
)
from pca_jax.settings.two_stage import BackboneSettings, SvmSettings

# Each recipe, with the settings and groups that only it reads.
RECIPE_SETTINGS = {
    "default": ("covariates", "logistic"),
    "synergy": ("kinds", "views", "cnn", "dictionary", "boosting"),
    "two_stage": ("backbone", "svm"),
}
RECIPES = tuple(RECIPE_SETTINGS)
KINDS = ("cnn", "statistics", "texture")


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings(Group):
    split: str = setting(
        "auto",
        "patients: stratified folds of whole patients. column: the table's fold column. "
        "auto: column if the table has one, else patients. paper: one 232/98 split by lesion.",
        choices=("auto", "patients", "column", "paper"),
    )
    folds: int = setting(5, "Folds of the patients split.", at_least=2)
    repeats: int = setting(1, "Times that the split is drawn anew.", at_least=1)
    resamples: int = setting(2000, "Resamples of patients behind an interval.", at_least=100)
    ablations: bool = setting(
        False, "Also score default without each of its parts, or synergy's Table 1 and plain CNNs."
    )
    name: str = setting("", "What the report and its figures call the model; blank for the recipe.")
    compare: tuple[str, ...] = setting(
        (), "Other recipes to score on the same folds.", choices=RECIPES
    )


@dataclass(frozen=True, kw_only=True)
class Settings(Group):
    recipe: str = setting("default", "The method.", choices=RECIPES)
    modalities: tuple[str, ...] = setting(
        (), "Image columns to use; blank for those of t2, adc and ktrans that the data has."
    )
    covariates: tuple[str, ...] = setting(
        ("zone",),
        "Table columns that default uses, such as zone,psa_density; blank for none. "
        "The zone is skipped if the data has none.",
    )
    kinds: tuple[str, ...] = setting(
        KINDS, "The kinds of feature that synergy uses.", choices=KINDS
    )
    seed: int = setting(0, "Seed of every random choice.", at_least=0, below=2**31)
    cohort: CohortSettings = field(default_factory=CohortSettings)
    evaluation: EvaluationSettings = field(default_factory=EvaluationSettings)
    logistic: LogisticSettings = field(default_factory=LogisticSettings)
    views: ViewSettings = field(default_factory=ViewSettings)
    cnn: CnnSettings = field(default_factory=CnnSettings)
    dictionary: DictionarySettings = field(default_factory=DictionarySettings)
    boosting: BoostingSettings = field(default_factory=BoostingSettings)
    backbone: BackboneSettings = field(default_factory=BackboneSettings)
    svm: SvmSettings = field(default_factory=SvmSettings)

    @property
    def reach_mm(self) -> float:
        """How far from a lesion's centre any recipe looks along an axis."""
        squares_mm = (*self.logistic.squares_mm, self.backbone.square_mm)
        return max(self.views.reach_mm, max(squares_mm) / 2)

    @property
    def used_covariates(self) -> tuple[str, ...]:
        return self.covariates if "covariates" in RECIPE_SETTINGS[self.recipe] else ()


def why_idle(name: str, recipes: Collection[str]) -> str:
    """Blank, unless the named setting does nothing in any of `recipes`."""
    owners = [recipe for recipe, own in RECIPE_SETTINGS.items() if name.split(".")[0] in own]
    if not owners or set(owners) & set(recipes):
        return ""
    return f"--{name} has no effect without --recipe={owners[0]}."


@dataclass(frozen=True, kw_only=True)
class StudySettings(Group):
    random_trials: int = setting(0, "Trials drawn at random; 0 runs the whole grid.", at_least=0)
    seed: int = setting(0, "Seed of the random search.", at_least=0)


__all__ = [
    "BackboneSettings",
    "BoostingSettings",
    "CnnSettings",
    "CohortSettings",
    "DictionarySettings",
    "EvaluationSettings",
    "LogisticSettings",
    "PretrainSettings",
    "Settings",
    "StudySettings",
    "SvmSettings",
    "ViewSettings",
]
