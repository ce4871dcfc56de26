"""pca-jax sweep"""

from pca_jax.cli.announcing import describe_auc
from pca_jax.cli.flagfile import flag_lines
from pca_jax.cli.inputs import describe_cohort, read_cohort, run_cache
from pca_jax.cli.invocation import Invocation
from pca_jax.evaluation.splits import make_folds
from pca_jax.evaluation.study import inner_folds, sweep
from pca_jax.files import write_text
from pca_jax.progress import say
from pca_jax.recipes.options import all_values, as_given
from pca_jax.recipes.search import plan_trials
from pca_jax.report import REPORT_FILES
from pca_jax.report.csv_files import write_csv
from pca_jax.report.study import write_study_report
from pca_jax.running.method import plan_training
from pca_jax.settings import StudySettings


def run(invocation: Invocation) -> None:
    settings = invocation.settings
    trials = plan_trials(
        settings, invocation.flags["vary"], invocation.group(StudySettings(), "study.")
    )
    cohort, _ = plan_training(read_cohort(invocation, trials), trials)
    describe_cohort(cohort)
    folds = make_folds(cohort, settings)
    fits = len(folds) + len(inner_folds(cohort, folds, settings))
    say(f"{len(trials)} trials, each fitted {fits} times.")
    outputs = ["trials.csv", "predictions.csv", "best.flags", *REPORT_FILES]
    with invocation.run_folder(outputs, cohort.lesions) as folder:
        cache, scheduler = run_cache(invocation), invocation.flags["scheduler"]
        study = sweep(cohort, trials, settings, cache=cache, scheduler=scheduler)
        write_csv(folder / "trials.csv", study.trials)
        write_csv(folder / "predictions.csv", study.predictions)
        heading = "The study's best trial. On the same lesions, evaluate gives an optimistic AUC."
        write_text(folder / "best.flags", flag_lines(all_values(as_given(study.best)), heading))
        page = write_study_report(study, folder)
    print(f"Nested {describe_auc(study.metrics['auc'], cohort)}")
    print(f"Optimistic {describe_auc(study.metrics['optimistic_auc'], cohort)}\nReport: {page}")
