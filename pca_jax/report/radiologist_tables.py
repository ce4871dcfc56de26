"""Tables of what the images add to the radiologist and to the clinical columns."""

from collections.abc import Mapping
from typing import Any

from pca_jax.report.exhibits import Table
from pca_jax.report.score_tables import RATE_TITLES

LEVELS = ("lesion", "patient")


def radiologist_tables(metrics: Mapping[str, Any], name: str) -> dict[str, Table]:
    """By name; they have no rows unless the data has such columns. `name` is the model's."""
    rated = metrics.get("radiologist", {})
    models = [
        {"Model": model, "AUC": one["auc"], "Brier score": one["brier"]}
        for model, one in metrics.get("added_value", {}).items()
    ]
    gains = [
        {
            "Comparison": comparison,
            "Difference in AUC": one["difference"],
            "Difference in Brier score": one["brier_difference"],
            "DeLong p": one["delong_p"],
        }
        for comparison, one in metrics.get("added_value_differences", {}).items()
    ]
    points = [
        {
            "Level": level.capitalize(),
            "PI-RADS": f"{cut} or more",
            **{title: point[level][rate] for rate, title in RATE_TITLES.items()},
        }
        for level in LEVELS
        for cut, point in rated.get("operating_points", {}).items()
    ]
    matched = [
        {
            "Level": level.capitalize(),
            "PI-RADS": f"{cut} or more",
            "Sensitivity": rated["operating_points"][cut][level]["sensitivity"]["value"],
            "Avoided by the radiologist": one[level]["spared"] - one[level]["more"]["value"],
            f"Avoided by {name}": one[level]["spared"],
            "Difference": one[level]["more"],
        }
        for level in LEVELS
        for cut, one in rated.get("at_same_sensitivity", {}).items()
    ]
    signed = dict.fromkeys(("Difference in AUC", "Difference in Brier score"), "+.3f")
    return {
        "added_value": Table(models, {"Brier score": ".3f"}),
        "added_value_differences": Table(gains, signed | {"DeLong p": ".2g"}),
        "pirads": Table(points),
        "same_sensitivity": Table(matched, {"Difference": "+.2f"}),
    }
