"""The items of the reporting checklists CLAIM 2024 and TRIPOD+AI that software can answer."""

from pca_jax.evaluation.result import Evaluation
from pca_jax.report.exhibits import Table
from pca_jax.report.methods import statements

UNSAID = "The recipe does not say. State this yourself."

# By item: its topic, and the names of the statements that answer it.
CLAIM = {
    "9": ("Preprocessing", "preprocessing"),
    "12": ("Missing data", "missing blanks"),
    "19": ("Partitions", "partitions"),
    "20": ("Level of separation", "separation"),
    "22": ("Model", "model"),
    "23": ("Software", "software"),
    "24": ("Initialisation", "initialisation"),
    "25": ("Training", "training"),
    "28": ("Metrics", "metrics"),
    "29": ("Uncertainty", "uncertainty"),
    "31": ("Explanations", "explanations"),
    "32": ("Internal testing", "internal"),
    "33": ("External testing", "external"),
    "35": ("Numbers included and excluded", "numbers flow"),
    "36": ("Cases in each partition", "characteristics folds"),
    "37": ("Performance and uncertainty", "performance"),
    "38": ("Diagnostic accuracy", "accuracy"),
    "39": ("Failures", "failures"),
}
TRIPOD_AI = {
    "7": ("Data preparation", "preprocessing"),
    "9b": ("Predictors", "model"),
    "10": ("Sample size", "numbers sample_size"),
    "11": ("Missing data", "missing blanks"),
    "12a": ("Use of the data", "partitions separation"),
    "12c": ("Model building", "training"),
    "12d": ("Heterogeneity between clusters", "sites"),
    "12e": ("Measures of performance", "metrics uncertainty"),
    "12g": ("How predictions were calculated", "software"),
    "15": ("Model output", "output"),
    "20a": ("Flow of participants", "flow"),
    "20b": ("Characteristics", "characteristics"),
    "20c": ("Comparison with the development data", "development"),
    "21": ("Numbers in each analysis", "folds"),
    "22": ("Model specification", "specification"),
    "23a": ("Model performance", "performance"),
    "23b": ("Performance across clusters", "by_site"),
}
FROM_RECIPE = ("initialisation", "training")  # these apply even where the recipe is silent


def checklists(evaluation: Evaluation) -> dict[str, Table]:
    """An item that does not apply to this evaluation is left out."""
    said = statements(evaluation) | _pointers(evaluation)
    said |= {name: said[name] or UNSAID for name in FROM_RECIPE}

    def table(items: dict[str, tuple[str, str]]) -> Table:
        return Table(
            [
                {"Item": item, "Topic": topic, "Answer": answer}
                for item, (topic, names) in items.items()
                if (answer := " ".join(filter(None, map(said.get, names.split()))))
            ]
        )

    return {"claim": table(CLAIM), "tripod_ai": table(TRIPOD_AI)}


def _pointers(evaluation: Evaluation) -> dict[str, str]:
    """Where the report holds each answer that is not a sentence, if it does."""
    found, is_external = evaluation.metrics, evaluation.is_external
    pointers = {
        "flow": "See figures/flow.svg and tables/cohort.csv.",
        "blanks": "Blank cells are counted in tables/characteristics.csv.",
        "characteristics": "See tables/characteristics.csv.",
        "folds": "The lesions scored in each fold are in tables/folds.csv.",
        "performance": "See tables/models.csv, tables/groups.csv and figures/calibration.svg.",
    }
    if is_external:
        pointers["external"] = "A saved model was scored on other scans. State their source."
    else:
        pointers["internal"] = "The training and test lesions come from the same table."
        pointers["specification"] = "pca-jax train saves the model, and pca-jax predict applies it."
    if found.get("training"):
        pointers["development"] = "See the column Training of tables/characteristics.csv."
    if needed := found.get("sample_size"):
        pointers["sample_size"] = (
            f"For {needed['parameters']} parameters at this AUC and prevalence, Riley's criteria "
            f"ask for {needed['lesions']:,} training lesions."
        )
    if found.get("coefficients"):
        pointers["explanations"] = "The coefficients are in tables/coefficients.csv."
        pointers["specification"] = pointers["explanations"]
    elif found.get("contributions"):
        pointers["explanations"] = "What each kind of feature adds is in tables/contributions.csv."
    if found["operating_points"]:
        pointers["accuracy"] = "See tables/operating_points.csv."
    if "within_site_auc" in found:
        pointers["by_site"] = "Each site's AUC is in tables/groups.csv."
    if evaluation.settings.modalities:
        pointers["failures"] = "See figures/misses.svg and tables/misses.csv."
    return pointers
