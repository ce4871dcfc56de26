"""Telling from the images whether a table's points were declared in the wrong frame.

Confusing LPS and RAS mirrors a point about the scanner's axis. A prostate scan is centred on the
gland, so the true point is nearly always the one nearer to the middle of the field of view.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from pca_jax.data.listing import Listing
from pca_jax.data.survey import Reading
from pca_jax.data.tables.covariates import SITE
from pca_jax.data.volume import Grid, Point, mirrored

GLAND_WITHIN_MM = 35.0  # of the middle of the field, for 19 lesions in 20 and more
CLEARLY_NEARER_MM = 12.0
FEWEST_LESIONS = 2
SUSPECT = "its mark would lie nearer the middle with LPS and RAS swapped"
MAJORITY = 3  # lesions that fit only the other frame, for each that fits only the declared one


def check_frame(listing: Listing, readings: Sequence[Reading], outside_mm: float) -> None:
    """Judge the typed centres together, and each site's too, as sites export in their own way."""
    groups: dict[tuple[str, str], list[Reading]] = {("", ""): []}
    for reading in readings:
        entry = reading.entry
        if entry.frame and entry.outline is None and reading.grids:
            groups["", ""].append(reading)
            groups.setdefault((entry.frame, entry.covariates.get(SITE, "")), []).append(reading)
    for (_, site), group in groups.items():
        votes = [_vote(one.entry.centre_lps, one.grids.values(), outside_mm) for one in group]
        suspects = [one.entry for one, vote in zip(group, votes, strict=True) if vote > 0]
        against = sum(vote < 0 for vote in votes)
        if len(suspects) < len(group) / 3 or len(suspects) <= MAJORITY * against:
            continue
        if len(suspects) < FEWEST_LESIONS and max(votes) < 2:
            suspects[0].flags += [SUSPECT] * (SUSPECT not in suspects[0].flags)
            continue
        declared = suspects[0].frame
        other = "ras" if declared == "lps" else "lps"
        listing.problems.append(
            f"The centres{f' of site {site}' if site else ''} are declared as {declared.upper()}, "
            f"but the images say that they are {other.upper()}: {len(suspects)} of {len(group)} "
            f"lesions (the first is {suspects[0].where}) lie outside their images or far from the "
            f"middle, and would not with LPS and RAS swapped. Name their columns x_{other}, "
            f"y_{other} and z_{other}. If check.html shows the marks on the lesions, add "
            "--cohort.trust_frame."
        )
        return


def _vote(centre: Point | None, grids: Iterable[Grid], outside_mm: float) -> int:
    """Positive if the mirrored point fits better, and negative if the declared one does.

    The vote is 2 if only one of them lies in the smallest image, and 1 if it is nearer its middle.
    """
    assert centre is not None
    grid = min(grids, key=lambda one: np.linalg.norm(one.affine[:3, :3] @ one.shape))
    points = centre, mirrored(centre)
    is_out, is_mirror_out = (grid.outside_mm(point) > outside_mm for point in points)
    if is_out or is_mirror_out:
        return 2 * (is_out - is_mirror_out)
    middle = grid.to_world((np.array(grid.shape) - 1) / 2)
    away_mm, mirror_away_mm = (np.linalg.norm((middle - point)[:2]) for point in points)
    if abs(away_mm - mirror_away_mm) < CLEARLY_NEARER_MM:
        return 0
    if away_mm < mirror_away_mm:
        return -1
    return int(away_mm > GLAND_WITHIN_MM > mirror_away_mm)
