"""A NIfTI scan as a volume whose axes run to the patient's right, front and top."""

import gzip
import io
import zlib
from dataclasses import dataclass

import nibabel as nib
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from imbalmed_core.errors import InputError
from imbalmed_core.files import MEGABYTE, File

MAX_BYTES = 400 * MEGABYTE
MAX_VOXELS = 100_000_000
_FEWEST_SLICES = 8


@dataclass(frozen=True)
class Plane:
    """A slice as a radiologist views it: the patient's right is on the left of the picture."""

    title: str
    pixels: np.ndarray  # first row at the top
    pixel_size: tuple[float, float]  # width and height in mm
    sides: str  # the anatomical directions of the left, right, top and bottom edges
    cursor: tuple[int, int]  # column and row


@dataclass(frozen=True)
class Volume:
    voxels: np.ndarray
    affine: np.ndarray

    def to_nifti(self) -> bytes:
        """A new file, without the free text of the old header, which can hold a name."""
        return gzip.compress(nib.Nifti1Image(self.voxels, self.affine).to_bytes(), 1, mtime=0)

    def greyscale(self) -> "Volume":
        low, high = np.percentile(self.voxels[::2, ::2, ::2], [0.5, 99.7])
        scaled = (self.voxels - low) * (255 / max(high - low, 1e-9))
        return Volume(scaled.clip(0, 255).astype(np.uint8), self.affine)

    def planes(self, x: int, y: int, z: int) -> list[Plane]:
        """The three slices through a voxel."""
        dx, dy, dz = nib.affines.voxel_sizes(self.affine)
        column, depth, row = np.array(self.voxels.shape) - 1 - (x, y, z)
        return [
            Plane("Axial", self.voxels[::-1, ::-1, z].T, (dx, dy), "RLAP", (column, depth)),
            Plane("Coronal", self.voxels[::-1, y, ::-1].T, (dx, dz), "RLSI", (column, row)),
            Plane("Sagittal", self.voxels[x, ::-1, ::-1].T, (dy, dz), "APSI", (depth, row)),
        ]


def read_nifti(file: File) -> Volume:
    stream = io.BytesIO(file.data)
    try:
        opened = gzip.GzipFile(fileobj=stream) if file.data.startswith(b"\x1f\x8b") else stream
        is_version_two = nib.Nifti2Header.may_contain_header(opened.read(540))
        opened.seek(0)
        image = (nib.Nifti2Image if is_version_two else nib.Nifti1Image).from_stream(opened)
        _check_header(file.name, image)
        upright = nib.as_closest_canonical(nib.squeeze_image(image))
        voxels = upright.get_fdata(dtype=np.float32)
    except InputError:
        raise
    except (
        *(ImageFileError, HeaderDataError, WrapStructError, nib.orientations.OrientationError),
        *(OSError, EOFError, zlib.error, ValueError, TypeError),
    ) as error:
        raise InputError(
            f"{file.name} is not a whole NIfTI scan (.nii or .nii.gz). Export or copy it again."
        ) from error
    voxels = np.nan_to_num(voxels, nan=0, posinf=0, neginf=0)
    if voxels.min() == voxels.max():
        raise InputError(f"{file.name} is blank. Export the scan again.")
    return Volume(voxels, upright.affine)


def _check_header(name: str, image: nib.Nifti1Image) -> None:
    shape, size = image.shape, " × ".join(map(str, image.shape))
    if np.prod(shape, dtype=float) > MAX_VOXELS:
        raise InputError(f"{name} claims {size} voxels; the limit is {MAX_VOXELS:,} in all.")
    if len(shape) < 3 or min(shape[:3]) < _FEWEST_SLICES or max(shape[3:], default=1) > 1:
        raise InputError(f"{name} has {size} voxels. Choose a single 3-D scan of the head.")
    stated = (image.header.get_qform(coded=True), image.header.get_sform(coded=True))
    directions = {nib.aff2axcodes(affine) for affine, code in stated if code}
    if len(directions) != 1:
        raise InputError(
            f"{name} gives {'two different orientations' if directions else 'no orientation'}, "
            "so left and right are not known. Convert it from DICOM again."
        )
