"""pca-jax maps"""

from pca_jax.cli.invocation import Invocation
from pca_jax.maps.cohort import FOLDER
from pca_jax.report.maps import PAGE, TABLE, compute_maps
from pca_jax.settings.maps import MapSettings


def run(invocation: Invocation) -> None:
    maps, flags = invocation.group(MapSettings(), "maps."), invocation.flags
    # Mending an exam's files or rows and running again is one run.
    with invocation.run_folder([FOLDER, TABLE, PAGE], flags["data"]) as folder:
        compute_maps(flags["data"], folder, invocation.settings, maps, flags["scheduler"])
