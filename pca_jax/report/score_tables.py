"""An evaluation's metrics as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from pca_jax.evaluation.result import Evaluation
from pca_jax.report.exhibits import Table

Named = Sequence[tuple[str, Mapping[str, Any]]]  # models, each with its figures

CELL = " / "  # a comparison named `row / column` is a cell of a grid
RATE_TITLES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "spared": "Biopsies avoided",
}


def score_tables(evaluation: Evaluation) -> dict[str, Table]:
    """By name; some may have no rows."""
    found, name = evaluation.metrics, evaluation.name
    ours = [(name, found)]
    parts = [(key, one) for key, one in found.get("comparisons", {}).items() if CELL not in key]
    return {
        "models": _models([*ours, *found.get("recipes", {}).items(), *found["baselines"].items()]),
        "groups": _groups(evaluation),
        "operating_points": _operating_points(found),
        "parts": _models(ours + parts if parts else []),
        "fold_means": _fold_means(ours + parts if "boundary" in found["operating_points"] else []),
        "features_by_modality": _grid(found.get("comparisons", {})),
    }


def point_title(name: str) -> str:
    target = name.removeprefix("sensitivity_")
    if target == name:
        return name.replace("_", " ").capitalize()
    return f"For {target}% sensitivity"


def _models(models: Named) -> Table:
    counts = {one["count"] for _, one in models}
    rows = [
        {
            "Model": name,
            **({"Lesions": one["count"]} if len(counts) > 1 else {}),
            "AUC": one["auc"],
            "Brier score": one["brier"]["value"],
            "Lead in AUC": one.get("difference"),
            "DeLong p": one.get("delong_p"),
        }
        for name, one in models
    ]
    return Table(rows, {"Brier score": ".3f", "Lead in AUC": "+.3f", "DeLong p": ".2g"})


def _groups(evaluation: Evaluation) -> Table:
    found = evaluation.metrics
    groups = {"All lesions": found, "Patients, by their highest score": found["patient_level"]}
    if "within_site_auc" in found:
        groups["All lesions, compared within their site"] = found | {
            "auc": found["within_site_auc"]
        }
    for column, named in found["subgroups"].items():
        groups |= {f"Lesions of {column} {name}": one for name, one in named.items()}
    return Table(
        [
            {"Group": name, "Count": g["count"], "Significant": g["significant"], "AUC": g["auc"]}
            for name, g in groups.items()
        ]
    )


def _operating_points(found: Mapping[str, Any]) -> Table:
    def span(least: float, greatest: float) -> str:
        return " to ".join(dict.fromkeys(f"{end:.2f}" for end in (least, greatest)))

    return Table(
        [
            {
                "Level": level.capitalize(),
                "Threshold": point_title(name),
                "At a score of": span(**point["threshold"]),
                **{title: point[level][rate] for rate, title in RATE_TITLES.items()},
                "Lesions with no call": point["without_call"] or None,
            }
            for level in ("lesion", "patient")
            for name, point in found["operating_points"].items()
        ]
    )


def _fold_means(models: Named) -> Table:
    return Table(
        [
            {"Model": name}
            | {"AUC" if k == "auc" else k.capitalize(): v for k, v in one["fold_mean"].items()}
            for name, one in models
        ]
    )


def _grid(comparisons: Mapping[str, Any]) -> Table:
    rows: dict[str, dict[str, Any]] = {}
    for name in (name for name in comparisons if CELL in name):
        row, column = name.split(CELL, 1)
        rows.setdefault(row, {"Features": row})[column] = comparisons[name]["auc"]
    return Table(list(rows.values()))
