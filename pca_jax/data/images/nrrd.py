"""NRRD: .nrrd, or .nhdr beside its data file."""

import bz2
import io
import math
from pathlib import Path
from typing import Any, BinaryIO

import nrrd
import numpy as np
from zlib_ng import gzip_ng

from pca_jax.data.images.channels import Channels
from pca_jax.data.images.common import MAX_SPARE_BYTES, TOO_LONG, Unusable, affine_of, checked_shape

SIGNS_TO_LPS = {
    **dict.fromkeys(("lps", "left-posterior-superior"), (1, 1, 1)),
    **dict.fromkeys(("ras", "right-anterior-superior"), (-1, -1, 1)),
    **dict.fromkeys(("las", "left-anterior-superior"), (1, -1, 1)),
}
MM_PER_UNIT = {"": 1.0, "mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001}
SECONDS_PER_UNIT = {"ms": 0.001, "s": 1.0}
UNPACKERS: dict[str, Any] = {"gzip": gzip_ng, "gz": gzip_ng, "bzip2": bz2, "bz2": bz2}
WIDEST_VOXEL_BYTES = 8


def read(path: Path) -> Channels:
    with path.open("rb") as file:
        header, fields = _read_header(file)
        signs = SIGNS_TO_LPS.get(header.get("space", "").lower())
        if header.get("space dimension") == 4:  # as ITK writes a series of volumes
            signs, header["space origin"] = SIGNS_TO_LPS["lps"], header["space origin"][:3]
            header["space directions"] = [*header["space directions"][:3, :3], [np.nan] * 3]
        # An axis that is not in space, such as a list of layers, has no direction and may be first.
        directions = np.asarray(header.get("space directions", np.empty((0, 3))), float)
        in_space = np.isfinite(directions).all(axis=1)
        order = np.arange(len(header["sizes"]))
        if len(in_space) == len(order):
            order = np.argsort(~in_space, kind="stable")
        shape = checked_shape(header["sizes"][order])
        if signs is None or in_space.sum() != 3 or "space origin" not in header:
            raise Unusable(
                "does not say where it lies: it needs an anatomical space, three space "
                "directions and a space origin. Convert it again from the scan."
            )
        units = header.get("space units", ["mm"] * 3)
        if not set(units) <= set(MM_PER_UNIT):
            raise Unusable(f"has the space units {' '.join(units)}. Save it in mm.")
        to_lps_mm = np.diag([*np.multiply(signs, [MM_PER_UNIT[unit] for unit in units]), 1.0])
        affine = to_lps_mm @ affine_of(directions[in_space].T, header["space origin"])
        values = _read_values(file, header, path).transpose(order).reshape(shape, order="F")
    labels = (some if len(some) == shape[3] else () for some in _labels(fields))
    return Channels(values, affine, (), next(labels), next(labels), fields)


def b_values(path: Path) -> tuple[float, ...]:
    with path.open("rb") as file:
        return _labels(_read_header(file)[1])[0]


def _read_header(file: BinaryIO) -> tuple[dict[str, Any], dict[str, str]]:
    """The format's fields, and the writer's own, which pynrrd would take for the same thing."""
    lines, own = [], {}
    while line := file.readline(2**24).decode(errors="replace").rstrip():
        key, is_own, value = line.partition(":=")
        if is_own and ": " not in key:
            own[key] = value
        else:
            lines.append(line)
    return nrrd.read_header(lines), own


def _read_values(file: BinaryIO, header: dict[str, Any], path: Path) -> np.ndarray:
    """Unpack the voxels here, as pynrrd would unpack any amount before it looks at the size."""
    if (unpacker := UNPACKERS.get(header["encoding"])) is None:
        return nrrd.read_data(header, file, str(path))
    name = header.pop("data file", header.pop("datafile", None))
    with (path.parent / name).open("rb") if name else file as packed:
        for _ in range(min(header.pop("line skip", header.pop("lineskip", 0)), MAX_SPARE_BYTES)):
            packed.readline()
        most = math.prod(map(int, header["sizes"])) * WIDEST_VOXEL_BYTES + MAX_SPARE_BYTES
        with unpacker.open(packed) as stream:
            content = io.BytesIO()
            while block := stream.read(2**20):
                if content.tell() + content.write(block) > most:
                    raise Unusable(TOO_LONG)
    size = content.tell()
    content.seek(0)
    values = nrrd.read_data(header | {"encoding": "raw"}, content)
    if content.tell() != size:
        raise ValueError("more voxels than declared")
    return values


def _labels(fields: dict[str, str]) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The channels' b-values and times, as 3D Slicer writes them for a multi-volume."""
    try:
        labels = tuple(map(float, fields.get("MultiVolume.FrameLabels", "").split(",")))
    except ValueError:
        return (), ()
    name = fields.get("MultiVolume.FrameIdentifyingDICOMTagName", "").lower()
    unit = SECONDS_PER_UNIT.get(fields.get("MultiVolume.FrameIdentifyingDICOMTagUnits", ""))
    if "b-value" in name:
        return labels, ()
    is_time = unit and "time" in name and "echo" not in name and "repetition" not in name
    return (), tuple(label * unit for label in labels) if unit and is_time else ()
