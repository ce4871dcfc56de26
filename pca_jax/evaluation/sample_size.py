"""The smallest cohort that Riley's criteria allow for developing a model of a yes/no outcome."""

import math
from typing import Any

import numpy as np
from scipy.special import entr, expit, logit, ndtri

SHRINKAGE = 0.9  # the least factor by which the coefficients may need shrinking
OPTIMISM = 0.05  # of Nagelkerke's R²
MARGIN = 0.05  # of the 95% interval of the overall risk


def sample_size(parameters: int, prevalence: float, auc: float) -> dict[str, Any]:
    """The lesions needed, for a model that reaches `auc`. Empty if no such model exists."""
    if not (parameters and 0.5 < auc < 1):
        return {}
    r_squared = cox_snell(prevalence, auc)
    needed = max(criteria(parameters, prevalence, r_squared))
    return {
        "parameters": parameters,
        "r_squared": r_squared,
        "lesions": needed,
        "significant": math.ceil(needed * prevalence),
    }


def criteria(parameters: int, prevalence: float, r_squared: float) -> list[int]:
    """The sizes for little shrinkage, for little optimism, and for a precise overall risk."""
    greatest = -math.expm1(-2 * _entropy(prevalence))
    shrinkages = SHRINKAGE, r_squared / (r_squared + OPTIMISM * greatest)
    sizes = [parameters / ((one - 1) * math.log1p(-r_squared / one)) for one in shrinkages]
    return [*map(math.ceil, [*sizes, (1.96 / MARGIN) ** 2 * prevalence * (1 - prevalence)])]


def cox_snell(prevalence: float, auc: float) -> float:
    """Cox and Snell's R² of a score that is normal in each class, with equal variances."""
    gap, (points, weights) = 2**0.5 * ndtri(auc), np.polynomial.hermite_e.hermegauss(64)
    risks = expit(logit(prevalence) + gap * (points + np.array([[-gap / 2], [gap / 2]])))
    left = np.array([1 - prevalence, prevalence]) @ _entropy(risks) @ weights / weights.sum()
    return -math.expm1(-2 * (_entropy(prevalence) - left))


def _entropy(risk: Any) -> Any:
    return entr(risk) + entr(1 - risk)
