"""pca-jax check"""

from pca_jax.cli.invocation import Invocation
from pca_jax.report import CHECK_FILES
from pca_jax.report.check import check
from pca_jax.storage.run_folder import claim


def run(invocation: Invocation) -> None:
    # Checking, mending and checking again is one run, whatever changed in between.
    data, folder = invocation.flags["data"], invocation.workdir
    with claim(folder, CHECK_FILES, f"check {data}", invocation.overwrite, invocation.paths):
        check(data, folder, invocation.settings)
