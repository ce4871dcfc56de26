"""NIfTI-1 and NIfTI-2."""

import gzip
import itertools
import re
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from zlib_ng import gzip_ng

from pca_jax.data.images.channels import Channels
from pca_jax.data.images.common import MAX_SPARE_BYTES, TOO_LONG, Unusable, checked_shape, reading
from pca_jax.data.volume import RAS_TO_LPS, Grid, Volume
from pca_jax.files import atomically

MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIFTI_UNITS_METER and _MICRON; mm otherwise
SECONDS_PER_UNIT = {8: 1.0, 16: 0.001}  # NIFTI_UNITS_SEC and _MSEC
AGREEMENT_MM = 0.5


def read(path: Path, trusted: str = "") -> Channels:
    is_packed = path.suffix.lower() == ".gz"
    with gzip_ng.open(path) if is_packed else path.open("rb") as stream:
        is_version_2 = stream.read(8)[4:7] == b"n+2"
        stream.seek(0)
        image = (nibabel.Nifti2Image if is_version_2 else nibabel.Nifti1Image).from_stream(stream)  # type: ignore[arg-type]
        shape = checked_shape(image.shape)
        affine, notes = _placement(image.header, shape[:3], trusted)
        values = np.asanyarray(image.dataobj).reshape(shape, order="F")
        if isinstance(values, np.memmap):
            values = np.array(values)
        # gzip verifies its checksum only at the end of the stream.
        if is_packed and len(stream.read(MAX_SPARE_BYTES)) == MAX_SPARE_BYTES:
            raise Unusable(TOO_LONG)
    count = shape[3]
    unit = SECONDS_PER_UNIT.get(int(image.header["xyzt_units"]) & 0x38, 0)
    step_s = float(image.header["pixdim"][4]) * unit if count > 1 else 0
    times_s = tuple(step_s * index for index in range(count)) if step_s > 0 else ()
    listed = b_values(path)
    return Channels(values, affine, tuple(notes), listed if len(listed) == count else (), times_s)


def b_values(path: Path) -> tuple[float, ...]:
    """From the .bval file that dcm2niix and FSL put beside a diffusion series."""
    beside = path.with_name(re.sub(r"(?i)\.nii(\.gz)?$", ".bval", path.name))
    if not beside.is_file():
        return ()
    with reading(beside):
        return tuple(map(float, beside.read_bytes().split()))


def _placement(header: Any, shape: tuple[int, ...], trusted: str) -> tuple[np.ndarray, list[str]]:
    scale = MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)
    to_lps_mm = RAS_TO_LPS @ np.diag([scale, scale, scale, 1.0])
    sform, qform = header.get_sform(coded=True)[0], header.get_qform(coded=True)[0]
    if sform is None and qform is None:
        raise Unusable(
            "does not say where it lies: its sform and qform are both unset. "
            "Convert it again from the original scan."
        )
    if sform is None or qform is None:
        return to_lps_mm @ (qform if sform is None else sform), []
    corners = np.array(list(itertools.product(*((0, size - 1) for size in shape))))

    def distance_mm(other: np.ndarray) -> float:
        offsets = Grid(shape, to_lps_mm @ (other - qform)).to_world(corners)
        return np.linalg.norm(offsets, axis=1).max()

    if (apart_mm := distance_mm(sform)) > AGREEMENT_MM:
        # A qform cannot hold a shear, so it is compared with the nearest one to the sform.
        unsheared = header.copy()
        unsheared.set_qform(sform)
        apart_mm = distance_mm(unsheared.get_qform())
    if apart_mm <= AGREEMENT_MM:
        return to_lps_mm @ sform, []
    if not trusted:
        raise Unusable(
            f"has an sform and a qform that disagree by up to {apart_mm:.1f} mm. Say which one the "
            "lesions were marked in: --cohort.nifti_transform=sform or qform."
        )
    note = f"its sform and qform disagree by {apart_mm:.1f} mm; the {trusted} is used"
    return to_lps_mm @ (sform if trusted == "sform" else qform), [note]


def write(path: Path, volume: Volume) -> None:
    """Write a .nii.gz file, whose bytes depend on the volume alone."""
    affine = RAS_TO_LPS @ volume.affine
    image = nibabel.Nifti1Image(volume.voxels.astype(np.float32), affine)
    image.set_qform(affine, "scanner")
    image.set_sform(affine, "scanner")
    image.header.set_xyzt_units("mm")
    with atomically(path) as draft:
        draft.write_bytes(gzip.compress(image.to_bytes(), compresslevel=1, mtime=0))
