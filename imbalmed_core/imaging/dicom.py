"""Choosing and converting the right series of a DICOM folder, with dcm2niix.

Only voxels, geometry and the date of the scan leave here: no name, birth date or description.
"""

import json
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from imbalmed_core.errors import InputError
from imbalmed_core.imaging.findings import KIND_LABELS, Kind, Scan
from imbalmed_core.imaging.image_files import FEWEST_SLICES, read_image

_MODALITIES: dict[str, Kind] = {"MR": "T1", "CT": "CT", "PT": "PET"}
_T1 = re.compile(r"(?i)t1|mp.?rage|spgr|bravo|tfe|tfl")
_NOT_PLAIN_T1 = re.compile(r"(?i)t2|flair|dwi|dti|swi|tof|bold|gad|post|\+ ?c\b|contrast")
_LOCALISER = re.compile(r"(?i)locali[sz]er|scout|survey|topogram")
_LONGEST_T1_ECHO = 0.02  # seconds


@dataclass(frozen=True)
class _Series:
    path: Path
    about: dict

    @property
    def header(self) -> Any:
        return nib.load(self.path).header

    @property
    def kind(self) -> Kind | None:
        about, shape = self.about, self.header.get_data_shape()
        words = " ".join(str(about.get(key, "")) for key in ("SeriesDescription", "ProtocolName"))
        kind = _MODALITIES.get(about.get("Modality", ""))
        if _LOCALISER.search(f"{words} {about.get('ImageType')}") or len(shape) != 3:
            return None
        is_t1 = _T1.search(words) or about.get("EchoTime", 0) < _LONGEST_T1_ECHO
        if kind == "T1" and (not is_t1 or _NOT_PLAIN_T1.search(words)):
            return None
        tracer = str(about.get("Radiopharmaceutical", about.get("TracerName", "FDG")))
        if kind == "PET" and not re.search(r"(?i)fdg|glucose", tracer):
            return None
        return kind if min(shape) >= FEWEST_SLICES else None

    @property
    def rank(self) -> tuple[int, bool, float]:
        """MRI first; of several, an original with the thinnest slices."""
        thickness = float(max(self.header.get_zooms()))
        is_derived = "DERIVED" in self.about.get("ImageType", [])
        return ["T1", "PET", "CT"].index(self.kind or ""), is_derived, round(thickness, 1)


def is_dicom(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(132)[128:] == b"DICM" and path.name != "DICOMDIR"


def study_of(path: Path) -> str:
    """What tells one examination's files from another's."""
    import pydicom

    try:
        tags = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=["StudyInstanceUID"])
        return str(tags.get("StudyInstanceUID"))
    except (OSError, EOFError, ValueError, pydicom.errors.InvalidDicomError):
        return ""


def read_dicom(folder: Path, name: str, wanted: Kind | None) -> Scan:
    import dcm2niix

    with tempfile.TemporaryDirectory() as scratch:
        options = ["-g", "i", "-d", "9", "-ba", "n", "-z", "n", "-f", "%s", "-o", scratch]
        subprocess.run([dcm2niix.bin, *options, folder.resolve()], capture_output=True, check=False)
        found = [
            _Series(path.with_suffix(".nii"), json.loads(path.read_text("utf-8", "replace")))
            for path in sorted(Path(scratch).glob("*.json"))
            if path.with_suffix(".nii").exists()
        ]
        series = _chosen(name, found, wanted)
        # A tilted gantry and uneven slices give further files; the last has all corrections.
        corrected = sorted(Path(scratch).glob(f"{series.path.stem}_[TE][iq]*.nii"), key=_length)
        if corrected and series.kind != "CT":
            raise InputError(f"{name} lacks slices of its series. Export it again, whole.")
        volume, _ = read_image([series.path, *corrected][-1], name)
        kind, notes = series.kind or "T1", []
    if len(found) > 1:
        size = " × ".join(map(str, np.array(volume.voxels.shape)))
        number = int(series.about.get("SeriesNumber", 0))
        notes.append(
            f"Of {len(found)} series, number {number} ({KIND_LABELS[kind]}, {size}) was used."
        )
    date = re.match(r"(19[7-9]|20\d)\d-\d\d-\d\d", series.about.get("AcquisitionDateTime", ""))
    return Scan(volume, kind, date[0] if date else "", notes=tuple(notes))


def _length(path: Path) -> int:
    return len(path.name)


def _chosen(name: str, found: list[_Series], wanted: Kind | None) -> _Series:
    if not found:
        raise InputError(
            f"{name} holds no scan, or a DICOM series that lacks slices. Export it again."
        )
    if (
        len({(each.about.get("PatientID"), each.about.get("StudyInstanceUID")) for each in found})
        > 1
    ):
        raise InputError(f"{name} holds several examinations. Give each its own folder or zip.")
    usable = [each for each in found if each.kind and wanted in (None, each.kind)]
    if not usable:
        what = KIND_LABELS[wanted] if wanted else "T1 MRI without contrast agent, CT or FDG-PET"
        raise InputError(
            f"{name} holds no 3-D {what}, only a localiser or other series. Export that series."
        )
    return min(usable, key=lambda each: each.rank)
