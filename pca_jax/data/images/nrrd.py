"""NRRD: .nrrd, or .nhdr beside its data file."""

from pathlib import Path

import nrrd
import numpy as np

from pca_jax.data.images.common import Unusable, affine_of, make_volume, spatial_shape
from pca_jax.data.volume import Volume

SIGNS_TO_LPS = {
    **dict.fromkeys(("lps", "left-posterior-superior"), (1, 1, 1)),
    **dict.fromkeys(("ras", "right-anterior-superior"), (-1, -1, 1)),
    **dict.fromkeys(("las", "left-anterior-superior"), (1, -1, 1)),
}
MM_PER_UNIT = {"": 1.0, "mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001}


def read(path: Path) -> Volume:
    with path.open("rb") as file:
        header = nrrd.read_header(file)
        signs = SIGNS_TO_LPS.get(header.get("space", "").lower())
        # An axis that is not in space, such as a list of layers, has no direction and may be first.
        directions = np.asarray(header.get("space directions", np.empty((0, 3))), float)
        in_space = np.isfinite(directions).all(axis=1)
        sizes = header["sizes"]
        if len(in_space) == len(sizes):
            sizes = [*sizes[in_space], *sizes[~in_space]]
        shape = spatial_shape(sizes)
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
        return make_volume(nrrd.read_data(header, file, str(path)).reshape(shape), affine)
