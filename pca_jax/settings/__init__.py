"""Frozen settings: the only place where defaults live. Flags derive from these classes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pca_jax.modalities import Modality, modality_of
from pca_jax.settings.cohort import CohortSettings
from pca_jax.settings.fields import Group, setting

# A built-in recipe's name, `module:function`, or the function itself.
RecipeChoice = str | Callable[..., Any]
NO_IMAGES = ("none",)
RELATIVE_KTRANS = setting(
    True, "Divide Ktrans by its median around the lesion, as its scale differs between programs."
)


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings(Group):
    split: str = setting(
        "auto",
        "patients: stratified folds of whole patients. column: the table's fold column. "
        "auto: column if the table has one, else patients. paper: one 232/98 split by lesion.",
        choices=("auto", "patients", "column", "paper"),
    )
    folds: int = setting(5, "Folds of the patients split.", at_least=2, below=1001)
    repeats: int = setting(1, "Times that the split is drawn anew.", at_least=1, below=1001)
    resamples: int = setting(
        2000, "Resamples of patients behind an interval.", at_least=100, below=100_001
    )
    ablations: bool = setting(False, "Also score the recipe's parts, such as each image alone.")
    name: str = setting("", "What the report and its figures call the model; blank for the recipe.")
    extras: bool = setting(
        True,
        "Also measure the learning curve, the effect of moved marks, what the images add to the "
        "clinical data, and what the model relies on. They refit the classifier.",
    )
    compare: tuple[RecipeChoice, ...] = setting((), "Other recipes to score on the same folds.")
    trials_at_once: int = setting(
        0,
        "Trials of a study that one device fits together under vmap. "
        "0: as many as fit an accelerator's memory, or one for each core of a CPU.",
        at_least=0,
        below=1025,
    )


@dataclass(frozen=True, kw_only=True)
class Settings(Group):
    """All the choices of a run. Change them by their flags' names with `override`.

    Args:
        recipe: The method: a built-in recipe's name, `module:function`, or that function.
        modalities: The image columns to use.
        covariates: The table columns to use.
        unrelated_images: Image columns whose names must not be taken to say what they are.
        seed: The seed of every random choice.
        cohort: How the data is read.
        evaluation: How lesions are held out, and what else is scored.
        options: The recipes' own settings that were changed, as pairs of a name and a value.
    """

    recipe: RecipeChoice = setting(
        "default", "The method: a built-in recipe, or module:function for your own."
    )
    modalities: tuple[str, ...] = setting(
        (),
        "Image columns to use; blank for those of t2, adc and ktrans that the data has, "
        "or none for no images.",
    )
    covariates: tuple[str, ...] = setting(
        ("zone",),
        "Table columns to use, such as zone,psa_density; blank for none. "
        "The zone is skipped if the data has none.",
    )
    unrelated_images: tuple[str, ...] = setting(
        (), "Image columns such as ktrans_error, which are not the kind of image that they name."
    )
    seed: int = setting(0, "Seed of every random choice.", at_least=0, below=2**31)
    cohort: CohortSettings = field(default_factory=CohortSettings)
    evaluation: EvaluationSettings = field(default_factory=EvaluationSettings)
    options: tuple[tuple[str, Any], ...] = field(default=(), metadata={"is_flag": False})

    def modality(self, name: str) -> Modality:
        """The record of an image column."""
        return Modality(name, name) if name in self.unrelated_images else modality_of(name)


@dataclass(frozen=True, kw_only=True)
class StudySettings(Group):
    random_trials: int = setting(0, "Trials drawn at random; 0 runs the whole grid.", at_least=0)
    seed: int = setting(0, "Seed of the random search.", at_least=0)


@dataclass(frozen=True, kw_only=True)
class PretrainSettings(Group):
    epochs: int = setting(16, "Passes over the training images.", at_least=1)
    batch_size: int = setting(64, "Images a step.", at_least=1, below=8193)
    peak_rate: float = setting(2e-3, "Adam's learning rate after the warm-up.", above=0)
    seed: int = setting(0, "Seed of every random choice.", at_least=0, below=2**31)


__all__ = ["CohortSettings", "EvaluationSettings", "PretrainSettings", "Settings", "StudySettings"]
