"""The default recipe's parts, and the words for them. docs/default.md gives the reasons."""

from collections.abc import Sequence
from functools import partial

from pca_jax.features.covariates import TABLE, TOGETHER, table_features
from pca_jax.modalities import title_of
from pca_jax.recipes.default.charts import charts
from pca_jax.recipes.default.extent import log_size, low_inside
from pca_jax.recipes.default.head import case_regressions
from pca_jax.recipes.default.search import pooled_search
from pca_jax.recipes.default.settings import PoolingSettings
from pca_jax.settings import Settings
from pca_jax.settings.logistic import LogisticSettings
from pca_jax.stages import Extractor, Head, Recipe
from pca_jax.wording import listed


def compose(
    settings: Settings, pooling: PoolingSettings, logistic: LogisticSettings, sizes: bool
) -> Recipe:
    modalities = list(map(settings.modality, settings.modalities))
    images = {one.title: [pooled_search(one, pooling)] for one in modalities}
    columns = [column for column in settings.covariates if column != "size_mm"]
    table = table_features(columns)
    extent = [log_size()] if (sizes and images) or "size_mm" in settings.covariates else []
    inside = {one.title: [low_inside(one)] for one in modalities if extent and one.kind == "adc"}
    extractors = [
        one for part in (*images.values(), *inside.values(), extent, table) for one in part
    ]

    def without(*parts: Sequence[Extractor]) -> Head:
        dropped = {one.name for part in parts for one in part}
        return case_regressions([e.name for e in extractors if e.name not in dropped], logistic)

    comparisons: dict[str, Head] = {}
    if settings.evaluation.ablations:
        if len(images) + len(table) > 1:
            comparisons |= {f"Without {_title(one)}": without([one]) for one in table}
            comparisons |= {f"Without {k}": without(images[k], inside.get(k, ())) for k in images}
            comparisons |= {
                f"{title} features only": case_regressions([one.name for one in own], logistic)
                for title, own in images.items()
            }
        if extent and images:
            comparisons["Without sizes and outlines"] = without(extent, *inside.values())
    return Recipe(
        extractors=extractors,
        head=without(),
        description=_description(settings, pooling, bool(extent), table),
        initialisation=(
            "No pretrained weights are used. The coefficients of known images and clinical values "
            "start from fixed priors, and keep the direction that radiology expects."
        ),
        training=(
            "Each combination of images, size, zone and other columns has its own regression, "
            "fitted on all the training lesions that have those inputs. Its thresholds come from "
            f"a {logistic.search_folds}-fold cross-validation over the training patients. Columns "
            "of which nothing is known are shrunk together, by their marginal likelihood."
        ),
        comparisons=comparisons,
        charts=partial(charts, pooling),
        covariates=settings.covariates,
        shifts_mm=(-6.0, -4.0, -2.0, 0.0, 2.0, 4.0, 6.0),
        calibrated=True,
        allows_missing=True,
        is_scale_free=True,
    )


def _title(extractor: Extractor) -> str:
    name = extractor.name.removeprefix(f"{TABLE}.")
    return "the other columns" if name == TOGETHER else name


def _description(
    settings: Settings, pooling: PoolingSettings, has_extent: bool, table: Sequence[Extractor]
) -> str:
    sentences, terms = [], list(map(_title, table))
    if settings.modalities:
        sentences.append(
            f"Each image ({listed(map(title_of, settings.modalities))}) is averaged in Gaussian "
            f"windows (SD {pooling.window_mm:g} mm) around the mark, and the windows are pooled "
            "into one number that favours those which are near and suspicious."
        )
        terms.insert(0, "one number from each image")
    sentences.append(f"A Bayesian logistic regression reads {listed(terms or ['the size'])}.")
    if has_extent and settings.modalities:
        sentences.append(
            "If every training lesion has a size, it also reads that size and the 10th percentile "
            "of any ADC map inside the lesion."
        )
    return " ".join(sentences)
