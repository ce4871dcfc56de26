"""Running a recipe's stages on one cohort, each at most once."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import jax
import numpy as np

from pca_jax.data.cohort import Cohort, Lesion
from pca_jax.data.tables.cells import column_name
from pca_jax.data.tables.covariates import ZONE, is_given, require_covariates
from pca_jax.digest import digest
from pca_jax.errors import InputError
from pca_jax.parallel import map_streams
from pca_jax.settings import Settings
from pca_jax.stages import Extractor, Features, Head, Recipe, State, Trial, join
from pca_jax.storage.cache import Cache

States = Mapping[str, State]  # by extractor


class Diverged(InputError):
    """Training gave values that are not numbers."""


@dataclass(frozen=True)
class Workspace:
    """A cohort, and a cache whose keys cover the voxels, labels and settings behind each result."""

    cohort: Cohort
    cache: Cache
    digests: tuple[str, ...]  # of each lesion, without its label
    frozen: dict[str, Features] = field(default_factory=dict)  # features that no fold changes

    @classmethod
    def open(cls, cohort: Cohort, cache: Cache) -> Self:
        return cls(cohort, cache, lesion_digests(cohort))

    def training_key(self, rows: np.ndarray) -> str:
        return digest([self.digests[row] for row in rows], self.cohort.labels[rows])

    def fit_extractors(
        self, candidates: Sequence[tuple[Recipe, int]], rows: np.ndarray
    ) -> list[States]:
        """Fit each recipe, with its seed, on the given lesions. Recipes share what they can."""
        data = self.training_key(rows)
        keys: list[dict[str, str]] = [{} for _ in candidates]
        states: dict[str, State] = {}
        missing: dict[tuple, dict[str, tuple[Extractor, Trial]]] = defaultdict(dict)
        for own_keys, (recipe, seed) in zip(keys, candidates, strict=True):
            for one in (one for one in recipe.extractors if one.fit):
                trial = Trial(one.settings, zlib.crc32(f"{seed} {one.name}".encode()))
                key = own_keys[one.name] = digest("state", one.name, trial, data)
                if (stored := states.get(key) or self.cache.get(key)) is None:
                    missing[one.name, one.shape][key] = one, trial
                else:
                    states[key] = stored

        def fit_together(group: dict[str, tuple[Extractor, Trial]]) -> None:
            extractors, trials = zip(*group.values(), strict=True)
            fitted = extractors[0].fit(trials, self.cohort.take(rows))
            for key, state in zip(group, fitted, strict=True):
                states[key] = jax.tree.map(np.asarray, state)
                self.cache.put(key, states[key])

        # Like work runs side by side, so that the streams finish together.
        for kind in dict.fromkeys(name.rpartition(".")[2] for name, _ in missing):
            groups = [group for (name, _), group in missing.items() if name.endswith(f".{kind}")]
            map_streams(fit_together, groups, f"fitting {kind}")
        return [{name: states[key] for name, key in own.items()} for own in keys]

    def features(self, extractors: Sequence[Extractor], states: States) -> Features:
        """Every lesion's features, which are extracted without the labels at hand."""
        return join(self._extract(one, states.get(one.name, {})) for one in extractors)

    def freeze(self, recipe: Recipe) -> None:
        """Do now the work that depends on no fold."""
        for extractor in recipe.extractors:
            if not extractor.fit:
                self._extract(extractor, {})

    def fit_heads(
        self, heads: Mapping[str, Head], seed: int, features: Features, rows: np.ndarray
    ) -> list[State]:
        """A state for each named head. One that has several names is fitted under its first."""
        training, cohort = features.take(rows), self.cohort.take(rows)
        data = digest(training, cohort.labels, cohort.patients)
        names = {id(head): name for name, head in reversed([*heads.items()])}

        def fit(name: str) -> State:
            key = digest("head", name, heads[name].settings, seed, data)
            return self.cache.through(key, lambda: heads[name].fit(seed, training, cohort))

        states = dict(zip(names, map_streams(fit, [*names.values()], "heads"), strict=True))
        return [states[id(head)] for head in heads.values()]

    def _extract(self, extractor: Extractor, state: State) -> Features:
        name = extractor.name
        key = digest("features", name, extractor.settings, extractor.weights, state, self.digests)
        if key in self.frozen:
            return self.frozen[key]
        _require_finite(name, state)
        unlabelled = self.cohort.without_labels()
        features = self.cache.features(key, lambda: extractor.apply(state, unlabelled))
        if not extractor.has_blanks:
            _require_finite(name, features.values)
        if not extractor.fit:
            self.frozen[key] = features
        return features


def lesion_digests(cohort: Cohort) -> tuple[str, ...]:
    def content(lesion: Lesion) -> str:
        return digest(replace(lesion, label=None))

    return tuple(map_streams(content, cohort.lesions, "fingerprinting"))


def resolve(settings: Settings, cohort: Cohort) -> Settings:
    """`settings` with modalities and covariates spelled out, if the cohort can serve them."""
    modalities = tuple(dict.fromkeys(map(str.lower, settings.modalities))) or cohort.modalities
    if lacking := [name for name in modalities if name not in cohort.modalities]:
        raise InputError(
            f"{cohort.source} was loaded without {' and '.join(lacking)} images, which are needed. "
            "Pass the same settings to load_cohort."
        )
    if settings.reach_mm > cohort.reach_mm:
        raise InputError(
            f"The settings reach {settings.reach_mm:g} mm, but {cohort.source} was cropped to "
            f"{cohort.reach_mm:g} mm. Pass the same settings to load_cohort."
        )
    if not settings.used_covariates:
        return replace(settings, modalities=modalities)
    wanted = dict.fromkeys(map(column_name, settings.covariates))
    covariates = tuple(name for name in wanted if name != ZONE or is_given(cohort.lesions, ZONE))
    require_covariates(cohort, covariates)
    return replace(settings, modalities=modalities, covariates=covariates)


def _require_finite(name: str, arrays: State | np.ndarray) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(arrays)):
        raise Diverged(f"Training {name} diverged. Lower its learning rates or its lambda.")
