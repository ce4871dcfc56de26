"""pca-jax evaluate"""

from pca_jax.cli.announcing import announce
from pca_jax.cli.inputs import (
    FOLDS,
    describe_cohort,
    mention_idle,
    read_cohort,
    read_reused,
    run_cache,
)
from pca_jax.cli.invocation import Invocation
from pca_jax.evaluation.cross_validation import cross_validate, plan_evaluation
from pca_jax.progress import say
from pca_jax.report import REPORT_FILES
from pca_jax.report.csv_files import write_csv
from pca_jax.report.results import write_report
from pca_jax.running.loading import runs_of
from pca_jax.storage.model import save


def run(invocation: Invocation) -> None:
    settings = invocation.settings
    reused, cohort = read_reused(invocation), read_cohort(invocation, runs_of(settings))
    # What can be refused is refused before the folder is touched.
    plan = plan_evaluation(cohort, settings, reused)
    describe_cohort(plan.cohort)
    mention_idle(settings, plan.methods)
    say(plan.methods[0].recipe.description)
    outputs = ["predictions.csv", FOLDS, *REPORT_FILES]
    with invocation.run_folder(outputs, cohort.lesions, reused) as folder:
        cache, scheduler = run_cache(invocation), invocation.flags["scheduler"]
        evaluation = cross_validate(plan, cache, scheduler)
        write_csv(folder / "predictions.csv", evaluation.predictions)
        for number, model in enumerate(evaluation.models, 1):
            save(model, folder / FOLDS / str(number))
        page = write_report(evaluation, folder)
    for warning in evaluation.warnings:
        say(warning)
    announce(evaluation, page)
