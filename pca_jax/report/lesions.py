"""What `predict` writes for a reader: a page of every lesion, markups and score maps."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pca_jax.data.cohort import Lesion
from pca_jax.data.crop import Crop
from pca_jax.data.tables.covariates import ZONE, cell
from pca_jax.evaluation.validation import Prediction, scoring_warnings
from pca_jax.file_names import file_stems
from pca_jax.modalities import title_of
from pca_jax.progress import say, track
from pca_jax.report import LESION_FILES, MAP_SECONDS, panels
from pca_jax.report.drawing import jpeg_uri
from pca_jax.report.page import write_page
from pca_jax.report.viewer_files import Mark, write_markups, write_score_map
from pca_jax.running.score_maps import score_maps
from pca_jax.running.scoring import Scoring
from pca_jax.storage.model import Model
from pca_jax.storage.run_folder import writing

PAGE, MARKUPS, SCORE_MAPS = LESION_FILES
SHOWN_DRIVERS = 6
LEAST_DRIVER = 0.005  # in log-odds: what would be shown as 0.00


class Call(NamedTuple):
    name: str  # such as "90% sensitivity"
    threshold: float
    is_positive: bool


@writing(*LESION_FILES)
def write_lesions(
    model: Model, prediction: Prediction, folder: str | Path, map_seconds: float = MAP_SECONDS
) -> Path:
    """Write `lesions.html`, `markups/` and `score_maps/`, and return the page's path.

    Args:
        model: The model that gave the prediction.
        prediction: What `predict` returned.
        folder: Where to write.
        map_seconds: About how long to spend on score maps, starting with the highest scores.
    """
    folder, scoring = Path(folder), prediction.scoring
    lesions, maps = scoring.cohort.lesions, score_maps(model, scoring, map_seconds)
    mappable = sum(map(bool, scoring.images))
    if 0 < len(maps) < mappable:
        say(
            f"There was time for the score maps of {len(maps):,} of {mappable:,} lesions, those "
            "with the highest scores. A larger --map_seconds maps more."
        )
    mapped = (one.voxels.ravel() for one in maps.values())
    shown = np.hstack([scoring.scores, *scoring.thresholds.values(), *mapped])
    limits = panels.score_limits(shown, scoring.method.recipe.calibrated)
    stems = file_stems([(one.patient, one.lesion) for one in lesions])
    cards = [_card(scoring, *row) for row in enumerate(prediction.table.to_dict("records"))]
    for row, lesion in enumerate(track(lesions, "drawing lesions")):
        cards[row]["pictures"] = _pictures(lesion, model.settings.modalities, scoring.images[row])
        if row in maps:
            name = f"{SCORE_MAPS}/{stems[lesion.patient, lesion.lesion]}.nii.gz"
            write_score_map(folder / name, lesion, maps[row])
            cards[row]["map"] = _map(lesion, maps[row], limits) | {"file": name}
    write_markups(folder / MARKUPS, [_mark(card) for card in cards if card["lesion"].crops])
    seen = prediction.table["seen_in_training"].to_numpy()
    strengths = [abs(value) for card in cards for _, value in card["drivers"]]
    write_page(
        folder / PAGE,
        "lesions.html",
        cohort=scoring.cohort,
        cards=cards,
        ranked=[cards[row] for row in np.argsort(-scoring.scores, kind="stable")],
        warnings=[*scoring.cohort.cautions, *scoring_warnings(model, scoring, seen)],
        is_calibrated=scoring.method.recipe.calibrated,
        has_thresholds=bool(scoring.thresholds),
        mappable=mappable,
        limits=limits,
        colours=panels.SCORE_COLOURS,
        side_mm=panels.SIDE_MM,
        longest_bar=np.percentile(strengths, 99) if strengths else 1,
    )
    return folder / PAGE


def _card(scoring: Scoring, row: int, cells: dict[Any, Any]) -> dict[str, Any]:
    lesion, score = scoring.cohort.lesions[row], scoring.scores[row]
    flags = list(dict.fromkeys([*scoring.doubts[row], *lesion.flags]))
    if cells["seen_in_training"]:
        flags.append("the model was trained on this patient")
    drivers = [
        (_feature_title(name.removeprefix("from.")), value)
        for name, value in cells.items()
        if name.startswith("from.") and abs(value) >= LEAST_DRIVER
    ]
    calls = [
        Call(_threshold_title(name), thresholds[row], score >= thresholds[row])
        for name, thresholds in scoring.thresholds.items()
        if not np.isnan(thresholds[row])
    ]
    return {
        "number": row + 1,
        "lesion": lesion,
        "zone": cell(lesion, ZONE),
        "score": score,
        "has_score": not np.isnan(score),
        "calls": sorted(calls, key=lambda call: call.threshold),
        "drivers": sorted(drivers, key=lambda driver: -abs(driver[1]))[:SHOWN_DRIVERS],
        "flags": flags,
        "map": None,
    }


def _threshold_title(name: str) -> str:
    kind, _, percent = name.partition("_")
    return f"{percent}% {kind}" if kind == "sensitivity" else f"the {name.replace('_', ' ')}"


def _feature_title(name: str) -> str:
    """`ADC square 6mm` for `adc.square_6mm`, and `zone` for `table.zone`."""
    source, _, kind = name.partition(".")
    words = kind.replace("_", " ").replace(".", " ")
    return words if source == "table" and words else f"{title_of(source)} {words}".strip()


def _pictures(lesion: Lesion, modalities: Sequence[str], used: Sequence[str]) -> list[dict]:
    return [
        {
            "title": title_of(name),
            "uri": jpeg_uri(panels.image_panel(lesion, name)) if name in lesion.crops else "",
            "is_used": name in used,
        }
        for name in modalities
    ]


def _map(lesion: Lesion, score_map: Crop, limits: tuple[float, float]) -> dict[str, Any]:
    return {
        "uri": jpeg_uri(panels.map_panel(lesion, score_map, limits)),
        "low": np.nanmin(score_map.voxels),
        "high": np.nanmax(score_map.voxels),
    }


def _mark(card: dict[str, Any]) -> Mark:
    lesion, score = card["lesion"], card["score"]
    if not card["has_score"]:
        return Mark(lesion, f"{lesion.lesion}: no score", "; ".join(card["flags"]))
    calls = [f"{'positive' if c.is_positive else 'negative'} at {c.name}" for c in card["calls"]]
    facts = [f"score {score:.4f}", *calls, *card["flags"]]
    return Mark(lesion, f"{lesion.lesion}: {score:.2f}", "; ".join(facts))
