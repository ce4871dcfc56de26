"""`maps`: the maps of a cohort, a lesion table that names them, and a page that shows them."""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from pca_jax.data.crop import lesion_axes
from pca_jax.data.images import ImageFile
from pca_jax.data.listing import Entry
from pca_jax.data.loading import Data
from pca_jax.data.volume import Point, Volume
from pca_jax.maps.cohort import FOLDER, CohortMaps, ExamMaps, cohort_maps
from pca_jax.maps.exams import COMPUTABLE
from pca_jax.maps.kinetics import LESION_RADIUS_MM
from pca_jax.modalities import title_of
from pca_jax.parallel import map_streams
from pca_jax.report.csv_files import write_csv
from pca_jax.report.drawing import PANEL_PIXELS, draw_mark, draw_scale_bar, grey, jpeg_uri
from pca_jax.report.lesion_table import resolved_table
from pca_jax.report.page import write_page
from pca_jax.settings import Settings
from pca_jax.settings.maps import MapSettings
from pca_jax.storage.run_folder import writing
from pca_jax.wording import counted

TABLE, PAGE = "lesions.csv", "maps.html"
SIDE_MM = 60.0
MASK_COLOUR = (30, 60, 130)
PLOT = (300, 120)  # the curve's width and height


class Panel(NamedTuple):
    title: str
    unit: str = ""
    white: float = 0.0  # the value that is drawn white; 0 follows the image
    form: str = ".2f"


PANELS = {
    "adc": Panel("ADC", "\N{MULTIPLICATION SIGN} 10⁻⁶ mm²/s", 2500, ".0f"),
    "dwi": Panel("DWI", form=".3g"),
    "ktrans": Panel("Ktrans", "/min", 0.5),
    "kep": Panel("kep", "/min", 3),
    "ve": Panel("ve", white=0.6),
    "vp": Panel("vp", white=0.1, form=".3f"),
    "r_squared": Panel("R²", white=1),
}


@writing(FOLDER, TABLE, PAGE)
def compute_maps(
    data: Data,
    workdir: str | Path,
    settings: Settings = Settings(),
    maps: MapSettings = MapSettings(),
    scheduler: str = "",
) -> Path:
    """Compute the ADC, high-b DWI and Ktrans maps that a cohort lacks.

    An exam that cannot give a map is listed on the page, and the others go on. Exams that an
    earlier call finished are not computed again, unless their files or the settings have changed.

    Args:
        data: A PROSTATEx download or a lesion table, as for `load_cohort`.
        workdir: Where the folder `maps`, the table `lesions.csv` and the page `maps.html` go.
        settings: Their `modalities`, if any, are computed even for exams that have them, and no
            others are. Their `cohort` says how to read the data.
        maps: The kinetic model, its constants and the b-value.
        scheduler: The address of a Dask scheduler whose workers can read the data's files.

    Returns:
        The path of the new lesion table.
    """
    workdir = Path(workdir).expanduser()
    table = workdir / TABLE
    result = cohort_maps(data, workdir, settings, maps, scheduler)
    write_csv(table, resolved_table(result.listing.entries, workdir))
    computed = [one for one in result.exams if one.record.files]
    summary, failures = _summary(result), _failures(result)
    cautions = _cautions(result)
    write_page(
        workdir / PAGE,
        "maps.html",
        summary=summary,
        cautions=cautions,
        failures=failures,
        methods=Counter(
            (title_of(name), text) for one in computed for name, text in one.record.methods.items()
        ),
        exams=list(zip(computed, map_streams(_cards, computed, "Drawing"), strict=True)),
        panels={k: one for k, one in PANELS.items() if any(k in e.record.files for e in computed)},
        titles={name: title_of(name) for name in COMPUTABLE},
        side_mm=SIDE_MM,
        radius_mm=LESION_RADIUS_MM,
        plot=PLOT,
    )
    told = [
        f"No {name} for {', '.join(names)}: {cause}" for (name, cause), names in failures.items()
    ]
    print(summary, *told, *cautions, f"Look at the maps in {workdir / PAGE}", sep="\n")
    print(f"The lesion table with the maps is {table}")
    return table


def _summary(result: CohortMaps) -> str:
    counts = Counter(name for one in result.exams for name in one.record.methods)
    titles = {name: title_of(name) for name in COMPUTABLE}
    titles["dwi"] += f" at b = {result.b_value:g}"
    made = ", ".join(f"{titles[name]} for {counts[name]}" for name in COMPUTABLE if counts[name])
    exams = counted(len(result.exams), "exam")
    if made:
        return f"The cohort has {exams}. Computed: {made}."
    if any(one.record.failures for one in result.exams):
        return f"The cohort has {exams}. No map could be computed."
    return f"The cohort has {exams}, and lacks no map. --modalities names maps to compute anyway."


def _failures(result: CohortMaps) -> dict[tuple[str, str], list[str]]:
    """The exams that share each map's failure and its cause."""
    exams: dict[tuple[str, str], list[str]] = {}
    for one in result.exams:
        for name, cause in one.record.failures.items():
            if name in one.exam.first.images:
                cause += " Its own map stays in the table."
            elif name in one.dropped:
                cause += " Its own map is left out of the table, as it is on another scale."
            exams.setdefault((title_of(name), cause), []).append(_name(one.exam.first))
    return exams


def _cautions(result: CohortMaps) -> list[str]:
    cautions = []
    made = [one for one in result.exams if "ktrans" in one.record.files]
    own = sum("ktrans" in one.exam.first.images for one in result.exams) - len(made)
    if made and own:
        cautions.append(
            f"The table mixes {counted(len(made), 'computed Ktrans map')} with {own} that the "
            "data already had. Programs differ in the scale of Ktrans, often tenfold. To compute "
            "them all in one way, add --modalities=ktrans."
        )
    unknown = sum(one.has_dwi_of_unknown_b for one in result.exams)
    if unknown and any("dwi" in one.record.files for one in result.exams):
        cautions.append(
            f"The DWI of {counted(unknown, 'exam')} does not say its b-value, and is kept as it "
            f"is. If that is not {result.b_value:g}, give the right one with --maps.b_value."
        )
    return cautions


def _name(entry: Entry) -> str:
    return f"{entry.patient} ({entry.study_date})" if entry.study_date else entry.patient


def _cards(result: ExamMaps) -> list[dict[str, Any]]:
    volumes = {name: ImageFile(result.path(name)).read() for name in result.record.files}
    curves = result.record.curves or [{}] * len(result.exam.centres)
    cards = []
    for entry, centre, curve in zip(result.exam.entries, result.exam.centres, curves, strict=True):
        near = {name: one.values_near(centre, LESION_RADIUS_MM) for name, one in volumes.items()}
        panels = [
            (panel, _picture(volumes[name], centre, panel), *_median(near[name]))
            for name, panel in PANELS.items()
            if name in volumes
        ]
        short = near.get("too_short", np.zeros(0))
        cards.append(
            {
                "title": f"{_name(entry)}, lesion {entry.lesion}",
                "panels": panels,
                "curve": curve and _plotted(curve),
                "too_short": np.mean(short == 1) if short.size else 0,
            }
        )
    return cards


def _median(values: np.ndarray) -> tuple[float | None, float]:
    """And the share of the values that is masked."""
    known = values[np.isfinite(values)]
    return (float(np.median(known)), 1 - known.size / values.size) if known.size else (None, 1.0)


def _picture(volume: Volume, centre: Point, panel: Panel) -> str:
    """Voxels are not interpolated, so that each masked one shows."""
    steps = ((np.arange(PANEL_PIXELS) + 0.5) / PANEL_PIXELS - 0.5) * SIDE_MM
    to_index = np.linalg.solve(volume.affine[:3, :3], lesion_axes(volume)[:, :2])
    index = np.tensordot(to_index, np.meshgrid(steps, steps), 1)
    index += volume.grid.to_index(centre)[:, None, None]
    values = ndimage.map_coordinates(
        volume.voxels, index, order=0, mode="grid-constant", cval=np.nan
    )
    picture = grey(values)
    if panel.white:
        shares = np.nan_to_num(values / panel.white).clip(0, 1)
        picture = Image.fromarray((255 * shares).astype(np.uint8)).convert("RGB")
    picture.paste(MASK_COLOUR, mask=Image.fromarray(np.isnan(values)))
    draw_mark(picture)
    draw_scale_bar(picture, SIDE_MM)
    return jpeg_uri(picture)


def _plotted(curve: dict[str, Any]) -> dict[str, Any]:
    """The measured and fitted curves as points of an SVG path, with the axes' ends."""
    times, both = np.array(curve["times_s"]), np.array([curve["measured"], curve["fitted"]])
    low, high = min(both.min(), 0), max(both.max(), 1e-3)
    across, down = PLOT[0] * times / times[-1], PLOT[1] * (high - both) / (high - low)
    measured, fitted = (
        " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, one, strict=True)) for one in down
    )
    ends = {"high": high, "zero": PLOT[1] * high / (high - low), "end_s": times[-1]}
    return curve | ends | {"measured": measured, "fitted": fitted}
