"""A scan's map as the networks read it: the logarithm of a ratio, and zero outside the brain."""

from functools import cache
from typing import Literal

import numpy as np

from imbalmed_core.errors import InputError
from imbalmed_core.imaging import template
from imbalmed_core.imaging.atlases import Atlas, load_atlas
from imbalmed_core.imaging.findings import Kind
from imbalmed_core.imaging.volume import Volume

Modality = Literal["MRI", "CT", "PET"]
KINDS: dict[Modality, Kind] = {"MRI": "T1", "CT": "CT", "PET": "PET"}
# PET shows no anatomy to register, so its map is the uptake ratio.
MAP_NAMES: dict[Modality, str] = {"MRI": "jacobian", "CT": "jacobian", "PET": "uptake"}
FINE = (88, 104, 88)  # at 2 mm


@cache
def brain() -> np.ndarray:
    return template.intracranial()[::2, ::2, ::2]


def check_shape(shape: tuple[int, ...], name: str) -> None:
    if tuple(shape) != FINE:
        raise InputError(
            f"{name} has {' × '.join(map(str, shape))} voxels, and a map of `imbalmed scan` has "
            f"{' × '.join(map(str, FINE))}. Measure the scan with that command."
        )


def fine(ratios: Volume) -> np.ndarray:
    return np.log(ratios.voxels.clip(0.05, 20), dtype=np.float32) * brain()


def pooled(voxels: np.ndarray, step: int) -> np.ndarray:
    return voxels.reshape(*np.ravel([(size // step, step) for size in voxels.shape])).mean(
        (1, 3, 5)
    )


def coarse_volume(voxels: np.ndarray) -> Volume:
    to_fine = np.diag([4.0, 4, 4, 1])
    to_fine[:3, 3] = 1  # the centre of the first block of 2 mm voxels
    return Volume(voxels, template.atlas().affine @ to_fine)


@cache
def regions() -> Atlas:
    whole = load_atlas()
    return Atlas(whole.labels[::2, ::2, ::2], whole.names)
