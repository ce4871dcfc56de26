"""Nested dicts of arrays in an Orbax checkpoint.

Orbax reads a path as a pattern, so a folder such as `Study [2027]` would lose its data without an
error. It therefore only ever works on a temporary copy.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import jax
import numpy as np

from pca_jax.digest import digest
from pca_jax.files import atomically
from pca_jax.stages import State


def save_arrays(folder: Path, arrays: State) -> None:
    """Host arrays carry no sharding, so the checkpoint opens on any devices."""
    import orbax.checkpoint as ocp  # slow to import, and many runs store no model

    arrays = jax.tree.map(np.asarray, arrays)
    with atomically(folder) as draft, TemporaryDirectory() as temporary:
        with ocp.PyTreeCheckpointer() as checkpointer:
            checkpointer.save(saved := Path(temporary, "arrays"), arrays)
        # Orbax writes the absolute path into its marker, and paths can name people.
        (saved / "commit_success.txt").write_bytes(b"")
        shutil.copytree(saved, draft, copy_function=shutil.copyfile)
        if digest(jax.tree.leaves(load_arrays(draft))) != digest(jax.tree.leaves(arrays)):
            raise OSError(f"{folder} did not read back as it was written")


def load_arrays(folder: Path) -> State:
    import orbax.checkpoint as ocp

    with TemporaryDirectory() as temporary, ocp.PyTreeCheckpointer() as checkpointer:
        copy = shutil.copytree(folder, Path(temporary, "arrays"), copy_function=shutil.copyfile)
        return jax.tree.map(np.asarray, checkpointer.restore(copy))
