"""What a model relies on: its coefficients, or else what each group of features adds."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pca_jax.evaluation.intervals import estimate
from pca_jax.evaluation.ranking import paired_aucs
from pca_jax.evaluation.refits import Run
from pca_jax.evaluation.resampling import Bootstrap
from pca_jax.evaluation.splits import prediction_table
from pca_jax.running.explanation import contributions
from pca_jax.running.method import Method
from pca_jax.stages import Head, State, log_odds

INTERCEPT = "Intercept"
MOST_GROUPS = 8


def odds_ratios(head: Head, state: State) -> list[dict[str, Any]]:
    """The head's coefficients, each with its odds ratio for a rise of one `scale`."""
    rows = []
    for row in head.coefficients(state) if head.coefficients else ():
        half = ndtri(0.975) * (row.get("standard_error") or np.nan)
        ends = np.exp(row["coefficient"] + np.array([0, -half, half]))
        plain = {name: np.asarray(cell).item() for name, cell in row.items()}
        rows.append(plain | {"odds_ratio": estimate(*([] if row["term"] == INTERCEPT else ends))})
    return rows


def head_of_all(run: Run) -> State:
    """The head that training on every lesion gives."""
    space, method, rows = run.space, run.method, np.arange(len(run.space.cohort))
    features = space.features(method, space.fit_extractors([method], rows)[0])
    return space.fit_heads(method, [method.name], features, rows)[0]


def group_contributions(run: Run, bootstrap: Bootstrap) -> dict[str, Any]:
    """The AUC once the log-odds that a group of extractors adds are taken out of each score."""
    cohort, method, groups = run.space.cohort, run.method, _groups(run.method)
    if not groups:
        return {}
    whole, without = [], defaultdict(list)
    for fold, model in zip(run.folds, run.models, strict=True):
        features = run.space.features(method, model.extractors).take(fold.test)
        scores = run.predictions.query("fold == @fold.name")["score"].to_numpy()
        added = pd.DataFrame(dict(contributions(model, method.recipe, features, scores)))
        logits, total = log_odds(scores), added.sum(axis=1).to_numpy()
        if method.recipe.head.contributions:
            # They may add up on another scale than the score's, such as the views' mean log-odds.
            logits = total + np.mean(logits - total)
        whole.append(logits)
        for group, names in groups.items():
            without[group].append(logits - added[names].sum(axis=1).to_numpy())
    found, complete = {}, prediction_table(cohort, run.folds, whole)
    for group, own in without.items():
        auc, difference = paired_aucs(complete, prediction_table(cohort, run.folds, own), bootstrap)
        found[group] = {"auc": auc, "difference": difference}
    return found


def _groups(method: Method) -> dict[str, list[str]]:
    """The extractors of each image and of each kind. One of no image stands alone, if few do."""
    images, kinds, extractors = defaultdict(list), defaultdict(list), method.recipe.extractors
    others = [one.name for one in extractors if not method.image_of(one)]
    for one in extractors:
        if image := method.image_of(one):
            images[f"All {method.settings.modality(image).title} features"].append(one.name)
            kinds[f"All {one.name.removeprefix(f'{image}.')} features"].append(one.name)
    apart = {name: [name] for name in others}
    groups = images | (kinds if len(kinds) <= MOST_GROUPS else {})
    groups |= apart if len(apart) <= MOST_GROUPS else {"All other features": others}
    first = {tuple(names): group for group, names in reversed(groups.items())}
    return {
        group: names
        for group, names in groups.items()
        if first[tuple(names)] == group and len(names) < len(extractors)
    }
