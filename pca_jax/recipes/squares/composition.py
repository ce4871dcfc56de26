"""The parts of `squares`, put together."""

from collections.abc import Sequence

from pca_jax.data.cohort import Needs
from pca_jax.data.tables.covariates import ZONE, abridged
from pca_jax.features.covariates import covariate_features
from pca_jax.features.square_statistics import KNEE, square_statistics
from pca_jax.heads.logistic import tuned_logistic
from pca_jax.modalities import title_of
from pca_jax.recipes.squares.charts import charts
from pca_jax.settings import Settings
from pca_jax.settings.logistic import LogisticSettings
from pca_jax.stages import Head, Recipe
from pca_jax.wording import listed


def compose(settings: Settings, logistic: LogisticSettings) -> Recipe:
    modalities, covariates = settings.modalities, settings.covariates
    sides = logistic.squares_mm
    squares = {
        (one, side): square_statistics(settings.modality(one), side)
        for one in modalities
        for side in sides
    }
    table = {column: covariate_features(column) for column in covariates}

    def head(
        images: Sequence[str] = modalities,
        sides_mm: Sequence[float] = sides,
        columns: Sequence[str] = covariates,
    ) -> Head:
        return tuned_logistic(
            [squares[one, side].name for one in images for side in sides_mm],
            [table[column].name for column in columns if column == ZONE],
            [table[column].name for column in columns if column != ZONE],
            logistic,
        )

    parts = {
        **{f"Without {one}": head(columns=_less(covariates, one)) for one in covariates},
        **{
            f"Without {title_of(one)}": head(_less(modalities, one))
            for one in modalities
            if len(modalities) > 1
        },
        **{
            f"Without the {side:g} mm square": head(sides_mm=_less(sides, side))
            for side in sides
            if len(sides) > 1
        },
        **{f"{title_of(one)} features only": head([one], columns=()) for one in modalities},
    }
    heavy = [title_of(one) for one in modalities if settings.modality(one).heavy_tailed]
    logged = f" ({listed(heavy)} as log(value + {KNEE:g}))" if heavy else ""
    statistics = (
        f"the mean, SD and 10th, 50th and 90th percentiles of {listed(map(title_of, modalities))}"
        f"{logged} in axial squares of {listed(f'{side:g}' for side in sides)} mm around the "
        "lesion's centre"
    )
    columns = f"the table's columns ({abridged(covariates)})"
    inputs = [statistics] * bool(modalities) + [columns] * bool(covariates)
    return Recipe(
        description=f"A ridge logistic regression reads {', and '.join(inputs)}.",
        initialisation="No pretrained weights are used.",
        training=(
            f"Fits at {len(logistic.prior_sds)} ridge penalties are averaged, weighted by their "
            f"likelihood in a {logistic.search_folds}-fold cross-validation over the training "
            "patients, which also gives the operating thresholds."
        ),
        extractors=[*squares.values(), *table.values()],
        head=head(),
        comparisons=parts if settings.evaluation.ablations else {},
        charts=charts,
        reach_mm=max(Needs().reach_mm, max(sides) / 2),
        covariates=covariates,
        shifts_mm=(-6.0, -4.0, -2.0, 0.0, 2.0, 4.0, 6.0),
        calibrated=True,
    )


def _less(items: Sequence, dropped: object) -> list:
    return [item for item in items if item != dropped]
