"""Scores as files that an image viewer lays over the scan: points, and score maps."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pca_jax.data.cohort import Lesion
from pca_jax.data.crop import Crop
from pca_jax.data.images import nifti
from pca_jax.data.images.common import affine_of
from pca_jax.data.volume import Volume
from pca_jax.file_names import file_stems
from pca_jax.files import write_json

MARKUPS_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/"
    "Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"
)


class Mark(NamedTuple):
    lesion: Lesion
    label: str  # which the viewer writes beside the point
    description: str


def write_markups(folder: Path, marks: Sequence[Mark]) -> None:
    """A 3D Slicer point list for each exam, since a point means nothing on another exam's images.

    A patient's lesions are of one exam if they share an image.
    """
    patients: dict[str, list[list[Mark]]] = {}
    for mark in marks:
        exams, scans = patients.setdefault(mark.lesion.patient, []), set(mark.lesion.scans.values())
        same = (exam for exam in exams if any(scans & {*m.lesion.scans.values()} for m in exam))
        if exam := next(same, None):
            exam.append(mark)
        else:
            exams.append([mark])
    named: dict[tuple[str, ...], list[Mark]] = {
        (patient, exam[0].lesion.lesion if len(exams) > 1 else ""): exam
        for patient, exams in patients.items()
        for exam in exams
    }
    for name, stem in file_stems(list(named)).items():
        write_json(folder / f"{stem}.mrk.json", _point_list(named[name]))


def _point_list(marks: Sequence[Mark]) -> dict[str, Any]:
    control_points = [
        {
            "id": str(number),
            "label": mark.label,
            "description": mark.description,
            "position": list(map(float, mark.lesion.centre_lps)),
            "locked": True,
        }
        for number, mark in enumerate(marks, 1)
    ]
    markup = {
        "type": "Fiducial",
        "coordinateSystem": "LPS",
        "coordinateUnits": "mm",
        "controlPoints": control_points,
        "display": {"pointLabelsVisibility": True},
    }
    return {"@schema": MARKUPS_SCHEMA, "markups": [markup]}


def write_score_map(path: Path, lesion: Lesion, score_map: Crop) -> None:
    """A small NIfTI image that lies where the lesion does, tilted with the scan."""
    origin = lesion.centre_lps + lesion.axes @ score_map.origin_mm
    affine = affine_of(lesion.axes * score_map.spacing_mm, origin)
    nifti.write(path, Volume(score_map.voxels, affine))
