"""pca-jax predict"""

from pca_jax.cli.announcing import announce
from pca_jax.cli.inputs import read_model_and_cohort, run_cache
from pca_jax.cli.invocation import Invocation
from pca_jax.evaluation.validation import predict
from pca_jax.progress import say
from pca_jax.report import LESION_FILES, REPORT_FILES
from pca_jax.report.csv_files import write_csv
from pca_jax.report.lesions import write_lesions


def run(invocation: Invocation) -> None:
    model, cohort = read_model_and_cohort(invocation)
    outputs = ["predictions.csv", *LESION_FILES, *REPORT_FILES]
    with invocation.run_folder(outputs, cohort.lesions, model) as folder:
        prediction = predict(model, cohort, cache=run_cache(invocation))
        write_csv(folder / "predictions.csv", prediction.table)
        for warning in prediction.warnings:
            say(warning)
        print(f"Scores: {folder / 'predictions.csv'}")
        page = write_lesions(model, prediction, folder, invocation.flags["map_seconds"])
        print(f"Each lesion, with its images and reasons: {page}")
        if prediction.validation:
            # Scoring alone need not load Matplotlib.
            from pca_jax.report.results import write_report

            announce(prediction.validation, write_report(prediction.validation, folder))
