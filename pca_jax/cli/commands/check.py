"""pca-jax check"""

from pca_jax.cli.invocation import Invocation
from pca_jax.report.check import check
from pca_jax.storage.run_folder import claim


def run(invocation: Invocation) -> None:
    # Checking, mending and checking again is one run, whatever changed in between.
    data, outputs = invocation.flags["data"], ["lesions.csv", "check.html", "phantom"]
    with claim(invocation.workdir, outputs, f"check {data}", invocation.overwrite, [data]):
        check(data, invocation.workdir, invocation.settings)
