"""Settings of the logistic regressions."""

from dataclasses import dataclass

from pca_jax.errors import InputError
from pca_jax.settings.fields import Group, setting


@dataclass(frozen=True, kw_only=True)
class LogisticSettings(Group):
    squares_mm: tuple[float, ...] = setting(
        (6.0, 12.0, 18.0), "Sides of the axial squares that are measured.", at_least=1, below=100
    )
    prior_sds: tuple[float, ...] = setting(
        (0.25, 0.5, 1.0, 2.0, 4.0),
        "Candidate ridge penalties, each as the prior SD of what a group of columns adds to the "
        "log-odds. The group is the images in squares, and a table's own columns in default.",
        above=0,
        below=1000,
    )
    search_folds: int = setting(
        5, "Folds of training patients that weigh the penalties and set the thresholds.", at_least=2
    )
    sensitivities: tuple[float, ...] = setting(
        (0.8, 0.9, 0.95), "Lesion sensitivities to choose a threshold for.", above=0, below=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("squares_mm", "prior_sds", "sensitivities"):
            values = getattr(self, name)
            if not values or len(set(values)) < len(values):
                raise InputError(f"{name} is {values}, but must be one or more distinct values.")
