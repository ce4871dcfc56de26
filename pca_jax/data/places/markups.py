"""Lesions given as 3D Slicer's points: .mrk.json or .fcsv."""

import csv
import json
from collections import Counter
from pathlib import Path

import numpy as np

from pca_jax.data.images.common import Unusable, reading
from pca_jax.data.volume import Point, as_point, mirrored

FRAMES = {"LPS": "LPS", "RAS": "RAS", "0": "RAS", "1": "LPS"}  # numbers before Slicer 4.11
FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
MM_PER_UNIT = {"mm": 1.0, "um": 0.001}
FCSV_PLACED = "2"  # 0 is undefined, 1 is being placed and 3 is skipped

Named = list[tuple[str, Point | None]]


def points_in_markup(path: Path) -> dict[str, Point | None]:
    """Each point by its label, or by its position in the file where labels do not tell apart.

    A point that was listed but never placed is None.
    """
    with reading(path):
        if path.suffix.lower() not in (".json", ".fcsv"):
            raise Unusable("is no markup file. Save the points as .mrk.json or .fcsv.")
        text = path.read_text(encoding="utf-8-sig")
        points = _from_fcsv(text) if path.suffix.lower() == ".fcsv" else _from_json(text)
        if not any(point for _, point in points):
            raise Unusable("holds no point that has been placed. Place one at the lesion's centre.")
    uses = Counter(label for label, _ in points)
    if "" in uses or max(uses.values()) > 1:
        placed = [point for _, point in points if point]
        return {str(number): point for number, point in enumerate(placed, 1)}
    return dict(points)


def _from_json(text: str) -> Named:
    points = []
    for markup in json.loads(text)["markups"]:
        if markup.get("type", "Fiducial") != "Fiducial":
            raise Unusable(f"holds a markup of type {markup['type']}. Save a point list alone.")
        unit = markup.get("coordinateUnits", "mm")  # a name, or a code that starts with one
        scale = MM_PER_UNIT[unit if isinstance(unit, str) else unit[0]]
        for point in markup.get("controlPoints", []):
            is_placed = point.get("positionStatus", "defined") == "defined"
            frame = markup.get("coordinateSystem")
            place = _place(point["position"], frame, scale) if is_placed else None
            points.append((point.get("label", ""), place))
    return points


def _from_fcsv(text: str) -> Named:
    lines = text.splitlines()
    comments = (line[1:].partition("=") for line in lines if line.startswith("#"))
    header = {key.strip(): value.strip() for key, _, value in comments}
    columns = header.get("columns", FCSV_COLUMNS).split(",")
    if columns == FCSV_COLUMNS.split(","):
        columns.append("status")  # Slicer 5 writes it, and leaves it out of the header
    points = []
    for row in csv.DictReader((line for line in lines if not line.startswith("#")), columns):
        is_placed = (row.get("status") or FCSV_PLACED).strip() == FCSV_PLACED
        frame = header.get("CoordinateSystem")
        place = _place([row[axis] for axis in "xyz"], frame) if is_placed else None
        points.append((row.get("label") or "", place))
    return points


def _place(position: list, frame: str | None, scale: float = 1.0) -> Point:
    if frame not in FRAMES:
        raise Unusable("does not declare LPS or RAS. Save it again from 3D Slicer.")
    point = as_point(np.asarray_chkfinite(np.array(position, float)) * scale)
    return point if FRAMES[frame] == "LPS" else mirrored(point)
