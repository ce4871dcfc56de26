"""`check`: the resolved lesion table, and a page that shows each lesion on each image."""

import io
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from scipy import ndimage

from pca_jax.data.cohort import Cohort, Needs
from pca_jax.data.listing import Entry
from pca_jax.data.loading import PHANTOM, inspect
from pca_jax.data.phantom import write_phantom
from pca_jax.data.survey import Reading
from pca_jax.data.volume import Point, Volume
from pca_jax.errors import InputError
from pca_jax.modalities import PHYSICAL
from pca_jax.report.csv_files import write_csv
from pca_jax.report.page import data_uri, write_page
from pca_jax.settings import Settings

CLOSE_UP_MM = 60.0
PANEL_PIXELS = 160
DARKEST_MEDIAN = 0.25
MARK_COLOUR = (255, 214, 0)
OUTCOMES = {1: "positive", 0: "negative", None: "unlabelled"}


def check(
    data: str | Path, workdir: str | Path, settings: Settings = Settings(), needs: Needs = Needs()
) -> None:
    """Write `check.html` and, if the data has no problems, `lesions.csv`; else raise InputError."""
    source, workdir = Path(data).expanduser(), Path(workdir)
    table, page = workdir / "lesions.csv", workdir / "check.html"
    if table.exists() and source.exists() and table.samefile(source):
        raise InputError(f"check would overwrite its own input, {table}. Give another --workdir.")
    inspection = inspect(data, settings, needs, illustrate)
    cohort = inspection.cohort
    excluded = {(one.patient, one.lesion): [one.reason] for one in cohort.excluded}
    lesions = [_card(reading, excluded) for reading in inspection.readings]
    summary = _summary(cohort, Counter(lesion["status"] for lesion in lesions))
    write_page(
        page,
        "check.html",
        cohort=cohort,
        summary=summary,
        problems=inspection.problems,
        lesions=lesions,
        outcomes=OUTCOMES,
        close_up_mm=CLOSE_UP_MM,
    )
    print(summary, *cohort.remarks, f"Look at the marks in {page}", sep="\n")
    inspection.require_no_problems()
    folder = workdir
    if str(data) == PHANTOM:
        folder = write_phantom(workdir / PHANTOM, settings.cohort).parent
    write_csv(table, _resolved([reading.entry for reading in inspection.readings], folder))
    print(f"The resolved lesion table is {table}")


def illustrate(volume: Volume, centre_lps: Point, axes: np.ndarray) -> bytes:
    """A JPEG of the whole slice through a lesion beside a close-up, with the lesion marked.

    The patient's left is on the right. A lesion beyond the outer slices is shown on the nearest.
    """
    to_index = np.linalg.solve(volume.affine[:3, :3], axes)
    centre, last = volume.grid.to_index(centre_lps), np.array(volume.voxels.shape) - 1
    across = np.abs(to_index[:, 2] * volume.spacing_mm).argmax()
    centre += to_index[:, 2] * (np.clip(centre, 0, last) - centre)[across] / to_index[across, 2]
    to_mm = np.linalg.inv(to_index)[:2]
    middle_mm, half_mm = to_mm @ (last / 2 - centre), np.abs(to_mm) @ (last + 1) / 2
    low_mm, high_mm = np.minimum(middle_mm - half_mm, -10), np.maximum(middle_mm + half_mm, 10)
    views = [((low_mm + high_mm) / 2, (high_mm - low_mm).max()), (np.zeros(2), CLOSE_UP_MM)]

    panels = []
    for middle, side_mm in views:
        steps = ((np.arange(PANEL_PIXELS) + 0.5) / PANEL_PIXELS - 0.5) * side_mm
        offsets = np.stack(np.meshgrid(middle[0] + steps, middle[1] + steps))
        index = np.tensordot(to_index[:, :2], offsets, 1) + centre[:, None, None]
        values = ndimage.map_coordinates(volume.voxels, index, order=1, mode="nearest")
        beyond = (np.abs(index - last[:, None, None] / 2) > last[:, None, None] / 2 + 0.5).any(0)
        panels.append(_marked(np.where(beyond, np.nan, values), (0.5 - middle / side_mm)))
    picture = Image.new("RGB", (2 * PANEL_PIXELS, PANEL_PIXELS))
    for position, panel in enumerate(panels):
        picture.paste(panel, (position * PANEL_PIXELS, 0))
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=80)
    return content.getvalue()


def _marked(values: np.ndarray, mark: np.ndarray) -> Image.Image:
    """Grey levels, and four ticks that point at `mark` (in shares of the side) but spare it."""
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, [1, 99]) if finite.size else (0, 1)
    grey = np.clip(np.nan_to_num((values - low) / ((high - low) or 1)), 0, 1)
    middle = np.median(grey[grey > 0]) if grey.any() else 1
    if middle < DARKEST_MEDIAN:  # a few bright vessels would leave a Ktrans image black
        grey **= np.log(DARKEST_MEDIAN) / np.log(middle)
    panel = Image.fromarray((255 * grey).astype(np.uint8)).convert("RGB")
    draw = ImageDraw.Draw(panel)
    for direction in np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]):
        ends = [tuple(mark * PANEL_PIXELS + direction * reach) for reach in (6, 15)]
        draw.line(ends, MARK_COLOUR, width=2)
    return panel


def _card(reading: Reading, excluded: dict[tuple[str, str], list[str]]) -> dict[str, Any]:
    entry = reading.entry
    exclusions = excluded.get((entry.patient, entry.lesion), [])
    findings = {"problem": entry.problems, "excluded": exclusions, "flagged": entry.flags}
    return {
        "entry": entry,
        "exclusions": exclusions,
        "status": next((status for status, texts in findings.items() if texts), "ok"),
        "pictures": {name: data_uri(jpeg, "image/jpeg") for name, jpeg in reading.pictures.items()},
    }


def _summary(cohort: Cohort, statuses: Counter[str]) -> str:
    outcomes = Counter(OUTCOMES[lesion.label] for lesion in cohort.lesions)
    counts = ", ".join(f"{outcomes[name]} {name}" for name in OUTCOMES.values() if outcomes[name])
    usable = "No lesion can be used."
    if cohort.lesions:
        usable = (
            f"Lesions: {len(cohort)} ({counts}). Patients: {len(set(cohort.patients))}. "
            f"Images: {', '.join(cohort.modalities)}."
        )
    return (
        f"{usable} Flagged: {statuses['flagged']}. Excluded: {statuses['excluded']}. "
        f"With a problem: {statuses['problem']}."
    )


def _resolved(entries: list[Entry], folder: Path) -> pd.DataFrame:
    """Excluded lesions keep their rows, so that the table gives the same cohort."""
    rows = [
        {
            "patient": entry.patient,
            "lesion": entry.lesion,
            "label": entry.label,
            **dict(zip(("x_lps", "y_lps", "z_lps"), entry.centre_lps or (), strict=True)),
            "size_mm": entry.size_mm,
            **entry.covariates,
            **{f"{name}_unit": entry.units.get(name) for name in PHYSICAL},
            **{name: str(folder.absolute() / one.path) for name, one in entry.images.items()},
        }
        for entry in entries
    ]
    return pd.DataFrame(rows).dropna(axis="columns", how="all")
