"""pca-jax train"""

from pca_jax.cli.inputs import describe_cohort, mention_idle, read_cohort, read_reused, run_cache
from pca_jax.cli.invocation import Invocation
from pca_jax.progress import say
from pca_jax.running.method import blank_warnings, plan_training
from pca_jax.running.reuse import choose_donor
from pca_jax.running.training import fit
from pca_jax.storage.model import save


def run(invocation: Invocation) -> None:
    settings, reused = invocation.settings, read_reused(invocation)
    # What can be refused is refused before the folder is touched.
    cohort, (method,) = plan_training(read_cohort(invocation, [settings]), [settings])
    choose_donor(reused, method, cohort, cohort.take([]))
    describe_cohort(cohort)
    mention_idle(settings, [method])
    for line in (method.recipe.description, *blank_warnings(cohort, method.recipe)):
        say(line)
    with invocation.run_folder(["model"], cohort.lesions, reused) as folder:
        save(fit(cohort, settings, cache=run_cache(invocation), reuse=reused), folder / "model")
    print(f"Model: {folder / 'model'}")
