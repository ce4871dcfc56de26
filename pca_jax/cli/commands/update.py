"""pca-jax update"""

from pathlib import Path

from pca_jax.cli.inputs import describe_cohort, read_cohort_for, read_model, run_cache
from pca_jax.cli.invocation import Invocation
from pca_jax.errors import InputError
from pca_jax.evaluation.update import evaluate_update
from pca_jax.progress import say
from pca_jax.report import REPORT_FILES
from pca_jax.report.update import TITLES, update_warnings, write_update_report
from pca_jax.running.update import read_site
from pca_jax.storage.model import save


def run(invocation: Invocation) -> None:
    model = read_model(invocation)
    old = Path(invocation.flags["model"]).resolve()
    if invocation.workdir.resolve() / "model" in (old, old / "model"):
        raise InputError(
            f"The updated model would replace the old one in {invocation.workdir}. Give another "
            "--workdir."
        )
    # What can be refused is refused before the folder is touched.
    cohort = read_site(model, read_cohort_for(model, invocation)).cohort
    describe_cohort(cohort)
    outputs = ["model", "predictions.csv", *REPORT_FILES]
    with invocation.run_folder(outputs, cohort.lesions, model) as folder:
        update = evaluate_update(model, cohort, cache=run_cache(invocation))
        save(update.model, folder / "model")
        page = write_update_report(update, folder)
    for warning in update_warnings(update):
        say(warning)
    for name in update.predictions:
        brier, auc = (update.metrics[name][key]["value"] for key in ("brier", "auc"))
        print(f"{TITLES[name]}: Brier score {brier:.3f}, AUC {auc:.3f}")
    print(f"Model: {folder / 'model'}\nReport: {page}")
