"""The maps of a study, prepared once and then read from disk as they are needed."""

import hashlib
import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from imbalmed_core.files import write_file
from imbalmed_core.imaging.image_files import read_image
from imbalmed_core.jobs.progress import Progress
from imbalmed_core.staging import maps
from imbalmed_core.staging.maps import Modality
from imbalmed_core.staging.resnet import resnet_named


@dataclass(frozen=True)
class Store:
    folder: Path
    keys: pd.DataFrame  # a row per person and a column per modality; empty where there is no map

    @classmethod
    def of(
        cls, folder: Path, paths: Mapping[Modality, pd.Series], resnet: str, progress: Progress
    ) -> Self:
        network, keys = resnet_named(resnet), pd.DataFrame(paths).fillna("")
        cells = [(row, column) for row, column in np.argwhere(keys.to_numpy() != "")]
        for done, (row, column) in enumerate(cells):
            progress(done / len(cells), "Reading the maps")
            path = Path(keys.iat[row, column])
            key = hashlib.sha256(path.read_bytes() + network.fingerprint.encode()).hexdigest()[:20]
            keys.iat[row, column] = key
            if not (folder / f"{key}.npz").exists():
                fine = maps.fine(read_image(path, str(path))[0])
                inside = fine[maps.brain()]
                np.savez(
                    packed := io.BytesIO(),
                    coarse=maps.pooled(fine, 2).astype(np.float16),
                    features=network.features(fine),
                    shape=[stats.skew(inside), stats.kurtosis(inside)],
                    regions=list(maps.regions().means(np.exp(fine)).values()),
                )
                write_file(folder / f"{key}.npz", packed.getvalue())
        return cls(folder, keys)

    def load(self, key: str, part: str) -> np.ndarray:
        with np.load(self.folder / f"{key}.npz") as file:
            return file[part].astype(np.float32)

    def table(self, keys: pd.Series, part: str) -> np.ndarray:
        """A row for each key; NaN where it is empty."""
        loaded = {key: self.load(key, part) for key in set(keys) - {""}}
        blank = np.full_like(next(iter(loaded.values())), np.nan)
        return np.array([loaded.get(key, blank) for key in keys])

    def hot_deck(
        self, rows: np.ndarray, donors: np.ndarray, labels: np.ndarray | None
    ) -> pd.DataFrame:
        """The keys of `rows`, with each missing map borrowed from the likest of `donors`.

        Likeness is in the skewness and kurtosis of the maps that both have. With `labels`, a donor
        is of the same class if there is one: right for training rows, and a leak for any other.
        """
        shapes = np.hstack([self.table(self.keys[name], "shape") for name in self.keys])
        shapes /= np.nanstd(shapes[donors], axis=0) + 1e-9
        filled = self.keys.iloc[rows].copy()
        for position, column in np.argwhere(filled.to_numpy() == ""):
            row, pool = rows[position], donors[self.keys.iloc[donors, column] != ""]
            if labels is not None and (labels[pool] == labels[row]).any():
                pool = pool[labels[pool] == labels[row]]
            distances = pd.DataFrame((shapes[pool] - shapes[row]) ** 2).mean(axis=1).fillna(np.inf)
            filled.iat[position, column] = self.keys.iat[pool[distances.argmin()], column]
        return filled
