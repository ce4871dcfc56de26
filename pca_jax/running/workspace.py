"""Running a recipe's stages on one cohort, each at most once."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import jax
import numpy as np

from pca_jax.data.cohort import Cohort, Lesion
from pca_jax.data.crop import Crop
from pca_jax.data.intensity import middle
from pca_jax.digest import digest
from pca_jax.errors import InputError
from pca_jax.modalities import PHYSICAL
from pca_jax.parallel import core_count, map_streams
from pca_jax.running.cache import Cache, as_stored
from pca_jax.running.devices import Trial, fit_trials, lanes_per_device
from pca_jax.running.method import Method, extractor_key, relative_images, shown_key
from pca_jax.running.scale import level_of, levels_in
from pca_jax.settings.tracing import untraced
from pca_jax.stages import Extractor, Features, State, join

States = Mapping[str, State]  # by extractor


class Diverged(InputError):
    """Training gave values that are not numbers."""


@dataclass(frozen=True)
class Workspace:
    """A cohort, and a cache whose keys cover the voxels, labels and code behind each result."""

    cohort: Cohort
    cache: Cache
    digests: tuple[str, ...]  # of each lesion, without its label
    frozen: dict[str, Features] = field(default_factory=dict)  # features that no fold changes
    _shown: dict[tuple, Cohort] = field(default_factory=dict)
    _levels: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def open(cls, cohort: Cohort, cache: Cache) -> Self:
        def content(lesion: Lesion) -> str:
            return digest(replace(lesion, label=None))

        return cls(cohort, cache, tuple(map_streams(content, cohort.lesions, "fingerprinting")))

    def for_worker(self) -> Self:
        return replace(self, _shown={})

    def training_key(self, rows: np.ndarray) -> str:
        return digest("".join(self.digests[row] for row in rows), self.cohort.labels[rows])

    def shown(self, method: Method) -> Cohort:
        if (key := shown_key(method.settings, method.recipe)) not in self._shown:
            self._shown[key] = show(self.cohort, method)
        return self._shown[key]

    def typical(self, method: Method, rows: np.ndarray) -> dict[str, float]:
        """The level of those lesions in each map whose scale matters to the method."""
        relative = relative_images(method.settings, method.recipe)
        names = [k for k in method.settings.modalities if k in PHYSICAL and k not in relative]
        self._levels.update({k: levels_in(self.cohort, k) for k in names if k not in self._levels})
        return {name: float(middle(self._levels[name][rows])) for name in names}

    def fit_extractors(self, methods: Sequence[Method], rows: np.ndarray) -> list[States]:
        """Fit each method's extractors on the given lesions. Methods share what they can."""
        data = self.training_key(rows)
        keys: list[dict[str, str]] = [{} for _ in methods]
        states: dict[str, State] = {}
        missing: dict[tuple, dict[str, tuple[Method, Extractor, int]]] = defaultdict(dict)
        for own_keys, method in zip(keys, methods, strict=True):
            for one in (one for one in method.recipe.extractors if one.fit):
                seed = zlib.crc32(f"{method.settings.seed} {one.name}".encode())
                key = own_keys[one.name] = digest(method.extractor_keys[one.name], seed, data)
                if (stored := states.get(key) or self.cache.get(key)) is None:
                    shape = _shape(one, method), seed if one.prepare else 0
                    missing[one.name.rpartition(".")[2], shape][key] = method, one, seed
                else:
                    states[key] = stored

        def fit_together(group: dict[str, tuple[Method, Extractor, int]]) -> None:
            method, first, seed = next(iter(group.values()))
            assert first.fit
            training = self.shown(method).take(rows)
            training = training.take(_rows_for(first, method, training))
            fitted = fit_trials(
                first.fit,
                [Trial(one.settings, own_seed) for _, one, own_seed in group.values()],
                first.prepare(seed, training) if first.prepare else training,
                method.settings.evaluation.trials_at_once or lanes_per_device(first.trial_bytes),
            )
            for key, state in zip(group, fitted, strict=True):
                states[key] = as_stored(first.name, state)
                self.cache.put(key, states[key])

        # Like work runs side by side, so that the streams finish together. With a core for each,
        # all of it does, and so an accelerator's steps compile side by side.
        rounds, at_once = defaultdict(list), len(missing) <= core_count()
        for (kind, _), group in missing.items():
            rounds["extractors" if at_once else kind].append(group)
        for kind, groups in rounds.items():
            map_streams(fit_together, groups, f"fitting {kind}", weight=len)
        return [{name: states[key] for name, key in own.items()} for own in keys]

    def features(self, method: Method, states: States) -> Features:
        """Every lesion's features, which are extracted without the labels at hand."""
        extractors = method.recipe.extractors
        return join(self._extract(one, method, states.get(one.name, {})) for one in extractors)

    def split_features(
        self, method: Method, states: States, train: np.ndarray, test: np.ndarray
    ) -> tuple[Features, Features]:
        """The features that the heads learn from, and those that they score."""
        views = method.recipe.training_views

        def split(one: Extractor) -> tuple[Features, Features]:
            state, short_cut = states.get(one.name, {}), one.apply_at
            if views and short_cut:
                sampler = one._replace(apply=lambda state, cohort: short_cut(state, cohort, views))
                return (
                    self._extract(sampler, method, state, train, views),
                    self._extract(one, method, state, test),
                )
            whole = self._extract(one, method, state)
            training = whole.take(train)
            if views and whole.values.shape[1] > 1:
                training = Features(training.values[:, views], whole.columns)
            return training, whole.take(test)

        training, held_out = zip(*map(split, method.recipe.extractors), strict=True)
        scored = join(held_out)
        del held_out  # with thousands of lesions, the next line is the peak of memory
        return join(training), scored

    def freeze(self, method: Method) -> None:
        """Do now the work that depends on no fold."""
        for extractor in method.recipe.extractors:
            if not extractor.fit:
                self._extract(extractor, method, {})

    def fit_heads(
        self, method: Method, names: Sequence[str], training: Features, rows: np.ndarray
    ) -> list[State]:
        """A state for each of the method's named heads, from the features of those rows."""
        cohort = self.shown(method).take(rows)
        seed, data = method.settings.seed, digest(training, self.training_key(rows))
        distinct = {method.head_keys[name]: name for name in names}

        def fit(key: str) -> State:
            head = method.heads[name := distinct[key]]
            return self.cache.through(
                digest(key, seed, data), lambda: as_stored(name, head.fit(seed, training, cohort))
            )

        states = dict(zip(distinct, map_streams(fit, [*distinct], "heads"), strict=True))
        return [states[method.head_keys[name]] for name in names]

    def _extract(
        self,
        extractor: Extractor,
        method: Method,
        state: State,
        rows: np.ndarray | None = None,
        views: tuple[int, ...] = (),
    ) -> Features:
        rows = np.arange(len(self.cohort)) if rows is None else rows
        lesions = "".join(self.digests[row] for row in rows)
        key = digest(method.extractor_keys[extractor.name], state, lesions, views)
        if key in self.frozen:
            return self.frozen[key]
        if not _is_finite(state):
            raise Diverged(f"Training {extractor.name} diverged. Lower its learning rates.")
        features = self.cache.features(
            key, lambda: measure(extractor, method, state, self.shown(method).take(rows))
        )
        if not extractor.fit:
            self.frozen[key] = features
        return features


def show(cohort: Cohort, method: Method) -> Cohort:
    """The cohort as a recipe sees it, whatever else it was loaded for."""
    relative = relative_images(method.settings, method.recipe)
    modalities, reach_mm = method.settings.modalities, method.recipe.reach_mm

    def shown(lesion: Lesion, modality: str) -> Crop:
        crop = lesion.crops[modality]
        whole_lesion_mm = (lesion.size_mm or 0) / 2 + crop.spacing_mm.max()
        part = crop.within(max(reach_mm, whole_lesion_mm))
        if modality in relative:
            part = part._replace(voxels=part.voxels / np.float32(level_of(crop) or 1))
        part.voxels.flags.writeable = part.exists.flags.writeable = False  # other stages share them
        return part

    lesions = (
        replace(one, crops=_Crops((k, shown(one, k)) for k in modalities if k in one.crops))
        for one in cohort.lesions
    )
    return replace(cohort, lesions=tuple(lesions), modalities=modalities, reach_mm=reach_mm)


class _Crops(dict[str, Crop]):
    def __missing__(self, modality: str) -> Crop:
        raise InputError(
            f"The recipe reads {modality} images, but a lesion has only "
            f"{', '.join(self) or 'a row of the table'}. Add them to the data, and train with them."
        )


def measure(extractor: Extractor, method: Method, state: State, shown: Cohort) -> Features:
    """One extractor's checked features, with NaN for the lesions that it cannot measure."""
    name, rows = extractor.name, _rows_for(extractor, method, shown)
    if not rows:
        return Features(np.zeros((len(shown), 1, 0), np.float32), ())
    found = extractor.apply(state, shown.take(rows).without_labels())
    if not isinstance(found, Features):
        raise InputError(f"The apply of {name} must return a pca_jax.Features.")
    values, columns = np.asarray(found.values), tuple(found.columns)
    if values.ndim != 3 or values.shape[::2] != (len(rows), len(set(columns))):
        raise InputError(
            f"{name} gave values of shape {values.shape} for {len(rows)} lesions and "
            f"{len(set(columns))} distinct column names. Give an array [lesion, view, column]."
        )
    if np.isinf(values).any() or not (extractor.has_blanks or _is_finite(values)):
        if extractor.fit:
            raise Diverged(f"Training {name} diverged. Lower its learning rates.")
        raise InputError(f"{name} gave values that are not finite numbers.")
    if len(rows) == len(shown):
        return Features(values.astype(np.result_type(values, np.float32), copy=False), columns)
    padded = np.full((len(shown), *values.shape[1:]), np.nan, np.result_type(values, np.float32))
    padded[rows] = values
    return Features(padded, columns)


def _shape(extractor: Extractor, method: Method) -> str:
    """Equal for the trials that one `fit` can serve, given each one's traced settings."""
    learner = extractor._replace(settings=untraced(extractor.settings), apply=extractor.fit)  # type: ignore[arg-type]
    return extractor_key(learner._replace(apply_at=None), method.settings, method.recipe)


def _rows_for(extractor: Extractor, method: Method, cohort: Cohort) -> list[int]:
    image = method.image_of(extractor) if method.recipe.allows_missing else ""
    return [
        row
        for row, one in enumerate(cohort.lesions)
        if not image or (image in one.crops and image not in one.missing)
    ]


def _is_finite(arrays: Any) -> bool:
    return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(arrays))
