"""pca-jax extract"""

import numpy as np
import pandas as pd

from pca_jax.cli.inputs import read_model_and_cohort, run_cache
from pca_jax.cli.invocation import Invocation
from pca_jax.evaluation.splits import lesion_table
from pca_jax.files import atomically
from pca_jax.progress import say
from pca_jax.report.csv_files import write_csv
from pca_jax.running.cache import to_state
from pca_jax.running.scoring import extract
from pca_jax.stages import State


def run(invocation: Invocation) -> None:
    model, cohort = read_model_and_cohort(invocation)
    with invocation.run_folder(["features.csv", "features.npz"], cohort.lesions, model) as folder:
        features = extract(model, cohort, cache=run_cache(invocation))
        lesions = lesion_table(cohort)
        lesions["seen_in_training"] = seen = model.has_seen(cohort)
        means = pd.DataFrame(features.values.mean(axis=1), columns=features.columns)
        write_csv(folder / "features.csv", lesions.join(means))
        if invocation.flags["each_view"]:
            arrays: State = {name: np.array(column.tolist()) for name, column in lesions.items()}
            with atomically(folder / "features.npz") as draft:
                np.savez(draft, **arrays, **to_state(features))
    if seen.any() and model.extractors:
        say(
            f"The features of {seen.sum()} lesions, marked seen_in_training, were learned from "
            "their own patients' labels. A classifier tested on those will look too good."
        )
    print(f"Features: {folder / 'features.csv'}")
