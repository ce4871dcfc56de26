"""OMP with 100 atoms of 49 pixels and T = 5, beside SPAMS and scikit-learn."""

from functools import partial

import jax
import numpy as np
from sklearn.decomposition import sparse_encode

from experiments.benchmarks.inputs import phantom, texture_patches
from experiments.benchmarks.machine import count_operations, share_of_peak
from experiments.benchmarks.peers import spams_codes, spams_dictionary
from experiments.benchmarks.timing import Context, Row, compare, require, time_best
from pca_jax.ops.sparse_coding import sparse_code
from pca_jax.parallel import core_count, map_streams


def run(context: Context) -> list[Row]:
    lesions = texture_patches(phantom(context.size(64, 16)), "t2")
    patches = lesions.reshape(-1, lesions.shape[2])
    atoms = np.ascontiguousarray(spams_dictionary(patches, 50, 512))
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)

    pursue = partial(sparse_code, atoms, sparsity=5)

    def code(lesion: np.ndarray) -> object:
        return jax.block_until_ready(pursue(lesion))

    def error(codes: np.ndarray) -> float:
        return float(np.mean((patches - codes @ atoms) ** 2))

    ours = time_best(lambda: map_streams(code, list(lesions), "coding"), 7)
    codes = np.concatenate([one.dense(len(atoms)) for one in ours.result])
    spams = time_best(lambda: spams_codes(atoms, patches), 7)
    options = {"algorithm": "omp", "n_nonzero_coefs": 5, "n_jobs": core_count()}
    sklearn = time_best(lambda: sparse_encode(patches, atoms, **options), 1)
    excess = error(codes) / error(spams.result) - 1
    same = ((codes != 0) == (sklearn.result != 0)).all(axis=1).mean()
    stage = f"sparse coding, {len(patches):,} patches"
    # SPAMS picks the atom that most lowers the residual, a slightly better rule than OMP's.
    close = require(abs(excess) < 0.2, f"residual {excess:+.1%}")
    equal = require(same > 0.99, f"same atoms in {same:.2%}")
    share = share_of_peak(len(lesions) * count_operations(pursue, lesions[0]), ours.seconds)
    return [
        compare(stage, "SPAMS", 2, ours, spams, f"{close}; {share}"),
        compare(stage, "scikit-learn", 100, ours, sklearn, equal),
    ]
