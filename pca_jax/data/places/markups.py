"""Lesions given as 3D Slicer's points: .mrk.json or .fcsv."""

import csv
import json
from collections import Counter
from pathlib import Path

import numpy as np

from pca_jax.data.images.common import Unusable, reading
from pca_jax.data.listing import Place
from pca_jax.data.volume import as_point, mirrored

FRAMES = {"LPS": "LPS", "RAS": "RAS", "0": "RAS", "1": "LPS"}  # numbers before Slicer 4.11
FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
MM_PER_UNIT = {"mm": 1.0, "um": 0.001}

Named = list[tuple[str, Place]]


def places_in_markup(path: Path) -> dict[str, Place]:
    """Each point by its label, or by its position in the file where labels do not tell apart."""
    with reading(path):
        if path.suffix.lower() not in (".json", ".fcsv"):
            raise Unusable("is no markup file. Save the points as .mrk.json or .fcsv.")
        text = path.read_text(encoding="utf-8-sig")
        points = _from_fcsv(text) if path.suffix.lower() == ".fcsv" else _from_json(text)
        if not points:
            raise Unusable("holds no point. Place one at the lesion's centre.")
    uses = Counter(label for label, _ in points)
    if "" in uses or max(uses.values()) > 1:
        return {str(number): place for number, (_, place) in enumerate(points, 1)}
    return dict(points)


def _from_json(text: str) -> Named:
    points = []
    for markup in json.loads(text)["markups"]:
        if markup.get("type", "Fiducial") != "Fiducial":
            raise Unusable(f"holds a markup of type {markup['type']}. Save a point list alone.")
        unit = markup.get("coordinateUnits", "mm")  # a name, or a code that starts with one
        scale = MM_PER_UNIT[unit if isinstance(unit, str) else unit[0]]
        points += [
            (
                point.get("label", ""),
                _place(point["position"], markup.get("coordinateSystem"), scale),
            )
            for point in markup.get("controlPoints", [])
            if point.get("positionStatus", "defined") == "defined"
        ]
    return points


def _from_fcsv(text: str) -> Named:
    lines = text.splitlines()
    comments = (line[1:].partition("=") for line in lines if line.startswith("#"))
    header = {key.strip(): value.strip() for key, _, value in comments}
    rows = csv.DictReader(
        (line for line in lines if not line.startswith("#")),
        header.get("columns", FCSV_COLUMNS).split(","),
    )
    return [
        (row.get("label") or "", _place([row[a] for a in "xyz"], header.get("CoordinateSystem")))
        for row in rows
    ]


def _place(position: list, frame: str | None, scale: float = 1.0) -> Place:
    if frame not in FRAMES:
        raise Unusable("does not declare LPS or RAS. Save it again from 3D Slicer.")
    point = as_point(np.asarray_chkfinite(np.array(position, float)) * scale)
    return Place(point if FRAMES[frame] == "LPS" else mirrored(point))
