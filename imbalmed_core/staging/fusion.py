"""Fitting the network and the forests, whose mean is the late fusion."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from imbalmed_core.staging import cnn, maps
from imbalmed_core.staging.forest import Forest
from imbalmed_core.staging.store import Store

_TRACE = 1e-6


@dataclass(frozen=True)
class People:
    """Rows with a map of every modality, and each non-image modality's numbers without gaps."""

    store: Store
    keys: pd.DataFrame
    tables: Mapping[str, np.ndarray]

    def joined(self, row: int) -> np.ndarray:
        return np.concatenate([self.store.load(key, "coarse") for key in self.keys.iloc[row]], 2)

    def all_joined(self) -> Iterator[np.ndarray]:
        return map(self.joined, range(len(self.keys)))

    def features(self) -> dict[str, np.ndarray]:
        return {name: self.store.table(own, "features") for name, own in self.keys.items()} | dict(
            self.tables
        )


@dataclass(frozen=True)
class Scaling:
    """Per voxel, the training mean, and a gain that favours where the maps follow the stage.

    Anatomy differs between people far more than by stage, and would otherwise drown it.
    """

    mean: np.ndarray
    gain: np.ndarray

    @classmethod
    def fit(cls, people: People, labels: np.ndarray) -> "Scaling":
        stages = (labels - labels.mean()) / labels.std()
        sums = sum(
            np.array([each, each**2, each * stage])
            for each, stage in zip(people.all_joined(), stages, strict=True)
        )
        mean, square, slope = np.asarray(sums) / len(labels)
        spread = np.sqrt((square - mean**2).clip(0))
        damped = spread + 0.5 * np.median(spread[spread > 0]) if spread.any() else spread + 1
        gain = (slope / damped) ** 2 / damped
        size = np.sqrt(np.mean((gain * spread) ** 2)) + 1e-12
        return cls(mean.astype(np.float32), (gain / size).astype(np.float32))

    def __call__(self, joined: np.ndarray) -> np.ndarray:
        return self.gain * (joined - self.mean)


@dataclass(frozen=True)
class Fusion:
    network: cnn.Network
    scaling: Scaling
    forests: dict[str, Forest]

    def chances(
        self, joined: Iterable[np.ndarray], features: Mapping[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Each member's."""
        own = {
            f"Forest, {name}": self.forests[name].votes(x).mean(axis=1)
            for name, x in features.items()
        }
        return {"CNN": self.network.chances(map(self.scaling, joined))} | own


def mixtures(outlines: np.ndarray, labels: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The real rows and ADASYN's synthetic ones, each as weights on the real rows; and labels."""
    from imblearn.over_sampling import ADASYN

    weights = np.eye(len(labels))
    # ADASYN declines where the classes are level, tiny or far apart; the class weights remain.
    with suppress(ValueError, RuntimeError):
        # These columns are too small to affect who is a neighbour, and record who was mixed.
        traced = np.hstack([outlines, _TRACE * weights])
        neighbours = min(5, np.bincount(labels).min() - 1)
        mixed, labels = ADASYN(n_neighbors=neighbours, random_state=seed).fit_resample(
            traced, labels
        )
        weights = mixed[:, -len(weights) :] / _TRACE
    return weights.astype(np.float32), labels


def fit_fusion(
    people: People,
    labels: np.ndarray,
    scaling: Scaling,
    epochs: int,
    seed: int,
    checkpoint: Path,
    after_epoch: Callable[[Fusion, int], float],
) -> tuple[Fusion, list[float]]:
    outlines = np.array([maps.pooled(each, 4).ravel() for each in people.all_joined()])
    weights, labels = mixtures(outlines, labels, seed)
    class_weights = len(labels) / np.bincount(labels) / (labels.max() + 1)
    forests = {
        name: Forest.fit(weights @ x, labels, class_weights, seed)
        for name, x in people.features().items()
    }

    def example(row: int) -> np.ndarray:
        parts = (
            weights[row, each] * people.joined(int(each)) for each in np.flatnonzero(weights[row])
        )
        return scaling(np.sum(list(parts), axis=0))

    network, curve = cnn.train(
        example,
        labels,
        class_weights,
        epochs,
        seed,
        checkpoint,
        lambda so_far, epoch: after_epoch(Fusion(so_far, scaling, forests), epoch),
    )
    return Fusion(network, scaling, forests), curve
