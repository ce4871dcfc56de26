"""Tables of what the model relies on, and how steady it is."""

from collections.abc import Mapping
from typing import Any

from pca_jax.report.exhibits import Table


def model_tables(metrics: Mapping[str, Any]) -> dict[str, Table]:
    """By name; those that were not measured have no rows."""
    curve = [
        {
            "Training patients": one["patients"],
            "Training lesions": one["lesions"],
            "AUC": one["auc"],
        }
        for one in metrics.get("learning_curve", [])
    ]
    moved = [
        {
            "Marks moved by": f"{one['distance_mm']:g} mm",
            "AUC": one["auc"],
            "AUC lost": one["difference"],
            "Median change in score": one["median_change"],
            "95th percentile of change": one["large_change"],
        }
        for one in metrics.get("moved_marks", [])
    ]
    parts = [
        {"Features": name, "AUC without them": one["auc"], "AUC lost": one["difference"]}
        for name, one in metrics.get("contributions", {}).items()
    ]
    terms = [
        {name.replace("_", " ").capitalize(): cell for name, cell in row.items()}
        for row in metrics.get("coefficients", [])
    ]
    digits = dict.fromkeys(("Centre", "Scale"), ".4g") | {"Coefficient": "+.3f"}
    return {
        "learning_curve": Table(curve),
        "moved_marks": Table(moved, {"AUC lost": "+.3f"}),
        "contributions": Table(parts, {"AUC lost": "+.3f"}),
        "coefficients": Table(terms, digits | {"Standard error": ".3f"}),
    }
