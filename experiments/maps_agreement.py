"""Compare computed maps with those that the data came with, around its lesions.

python -m experiments.maps_agreement --data=DOWNLOAD --workdir=DIR
"""

from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags
from scipy import ndimage, stats

from pca_jax.data.images import ImageFile
from pca_jax.data.loading import list_lesions
from pca_jax.data.volume import Point, Volume
from pca_jax.maps.cohort import cohort_maps
from pca_jax.maps.diffusion import moved_to
from pca_jax.maps.exams import COMPUTABLE, own_dwi
from pca_jax.settings import Settings
from pca_jax.settings.maps import MapSettings

NEAR_MM, LESION_MM = 20.0, 5.0


def agreement(data: Path, workdir: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each exam that has its acquired series, and a row for each of their lesions."""
    given = list_lesions(data, COMPUTABLE, Settings()).by_patient()
    computed = cohort_maps(data, workdir, Settings(modalities=COMPUTABLE), MapSettings())
    exams, lesions = {}, []
    for result in (one for one in computed.exams if not one.record.failures):
        patient, centres = result.exam.first.patient, result.exam.centres
        ours = {name: ImageFile(result.path(name)).read() for name in COMPUTABLE}
        theirs = {name: given[patient][0].images[name].read() for name in COMPUTABLE}
        own_b = own_dwi(given[patient][0]).b_value or computed.b_value
        ours["dwi"] = moved_to(ours["dwi"], computed.b_value, ours["adc"], own_b)
        adc, dwi, ktrans = (_pairs(ours[k], theirs[k], centres, NEAR_MM) for k in COMPUTABLE)
        adc, dwi = adc[:, adc[1] > 0], dwi[:, dwi[1] > 0]  # the scanner sets dark voxels to 0
        placed = _pairs(ours["ktrans"], _on(ours["ktrans"], theirs["ktrans"]), centres, NEAR_MM)
        exams[patient] = {
            "adc_error": np.median(np.abs(adc[0] / adc[1] - 1)),
            "dwi_correlation": np.corrcoef(dwi)[0, 1],
            "ktrans_rank": _rank(ktrans),
            "ktrans_rank_above_0": _rank(ktrans[:, ktrans[1] > 0]),
            "ktrans_rank_resampled": _rank(placed),
        }
        for centre in centres:
            row: dict[str, float] = {}
            for name in ("adc", "ktrans"):
                pair = np.median(_pairs(ours[name], theirs[name], [centre], LESION_MM), axis=1)
                row |= {name: pair[0], f"given_{name}": pair[1]}
            lesions.append(row)
    return pd.DataFrame(exams).T, pd.DataFrame(lesions)


def _pairs(ours: Volume, theirs: Volume, centres: list[Point], radius_mm: float) -> np.ndarray:
    """Voxel for voxel, as both maps come from the same series. Masked voxels are left out."""
    places = ours.grid.to_world(np.moveaxis(np.indices(ours.grid.shape), 0, -1))
    is_near = (
        np.min([np.linalg.norm(places - one, axis=-1) for one in centres], axis=0) <= radius_mm
    )
    pairs = np.stack([ours.voxels[is_near], theirs.voxels[is_near]])
    return pairs[:, np.isfinite(pairs).all(axis=0)]


def _on(ours: Volume, theirs: Volume) -> Volume:
    """Their map at our voxels' places, which PROSTATEx's headers put half a voxel apart."""
    to_theirs = np.linalg.solve(theirs.affine, ours.affine)
    voxels = ndimage.affine_transform(theirs.voxels, to_theirs, order=1, mode="nearest")
    return Volume(voxels, ours.affine)


def _rank(pairs: np.ndarray) -> float:
    return float(stats.spearmanr(*pairs).statistic)


def main(_: list[str]) -> None:
    exams, lesions = agreement(Path(flags.FLAGS.data), Path(flags.FLAGS.workdir))
    exams.loc["median"] = exams.median()
    print(exams.round(3).to_string(), lesions.round(3).to_string(), sep="\n\n")
    for name in ("adc", "ktrans"):
        rank = _rank(lesions[[name, f"given_{name}"]].to_numpy().T)
        print(f"Rank correlation of {name} between the {len(lesions)} lesions: {rank:.2f}")


if __name__ == "__main__":
    flags.DEFINE_string("data", None, "A PROSTATEx download.", required=True)
    flags.DEFINE_string("workdir", None, "Where the maps go.", required=True)
    app.run(main)
