"""One scan from whatever the user gave: a file, a DICOM folder, a zip, or uploads."""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from imbalmed_core.errors import InputError
from imbalmed_core.files import MEGABYTE, File
from imbalmed_core.imaging.dicom import read_dicom
from imbalmed_core.imaging.findings import Kind, Scan
from imbalmed_core.imaging.image_files import SUFFIXES, read_image
from imbalmed_core.imaging.volume import Volume

MAX_UNPACKED = 4096 * MEGABYTE
MAX_FILES = 20_000
_AIR = -900  # Hounsfield units


def is_image(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES) and not path.name.startswith(".")


def read_scan(path: Path, kind: Kind | None = None, name: str | None = None) -> Scan:
    """`kind` is told from the scan if None. `name` is what messages call it."""
    name = name or path.name
    if not path.exists():
        raise InputError(f"{path} cannot be read. Check the path.")
    if path.is_dir():
        return _read_folder(path, kind, name)
    if path.suffix.lower() == ".zip":
        with tempfile.TemporaryDirectory() as folder:
            _unzip(path, Path(folder), name)
            return _read_folder(Path(folder), kind, name)
    volume, is_oriented = read_image(path, name)
    return Scan(volume, kind or _kind_of(volume, path.name), is_oriented=is_oriented)


def read_uploads(files: Sequence[File], kind: Kind | None = None) -> Scan:
    with tempfile.TemporaryDirectory() as folder:
        for number, file in enumerate(files):
            path = Path(folder, _safe(file.name))
            (path.with_stem(str(number)) if path.exists() else path).write_bytes(file.data)
        if len(files) == 1 and (is_image(path) or path.suffix.lower() == ".zip"):
            return read_scan(path, kind, files[0].name)
        return _read_folder(Path(folder), kind, files[0].name if len(files) == 1 else "The upload")


def _safe(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[-120:].lstrip(".") or "_"


def _unzip(path: Path, folder: Path, name: str) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            parts = [
                p for p in archive.infolist() if not p.is_dir() and "__MACOSX" not in p.filename
            ]
            size = sum(part.file_size for part in parts)
            if size > min(MAX_UNPACKED, 64 * MEGABYTE + 100 * path.stat().st_size) or (
                len(parts) > MAX_FILES
            ):
                raise InputError(
                    f"{name} claims to unpack to {size // MEGABYTE:,} MB in {len(parts):,} files, "
                    "which is too much for one scan. Export the one series."
                )
            places: dict[PurePosixPath, Path] = {}
            for part in parts:
                inner = PurePosixPath(part.filename)
                place = places.setdefault(inner.parent, folder / str(len(places)))
                place.mkdir(exist_ok=True)
                with archive.open(part) as packed, (place / _safe(inner.name)).open("wb") as out:
                    shutil.copyfileobj(packed, out)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        raise InputError(
            f"{name} is cut short, is damaged or has a password. Export or copy it again."
        ) from error


def _read_folder(folder: Path, kind: Kind | None, name: str) -> Scan:
    images = sorted(filter(is_image, folder.rglob("*")))
    if not images:
        return read_dicom(folder, name, kind)
    if len(images) == 1:
        return read_scan(images[0], kind, name)
    named = [path for path in images if re.search(r"(?i)t1|mprage", path.name)]
    if len(named) != 1 or kind not in (None, "T1"):
        raise InputError(f"{name} holds {len(images)} scans. Give one at a time.")
    note = f"Of {len(images)} scans, the one named as a T1 was used."
    return replace(read_scan(named[0], kind, name), notes=(note,))


def _kind_of(volume: Volume, name: str) -> Kind:
    some = volume.voxels[::2, ::2]
    if np.mean(some < _AIR) > 0.05 and np.mean(np.abs(some - 40) < 60) > 0.02:
        return "CT"
    filled = some[..., 1:] != 0
    if filled.any() and np.mean((some[..., 1:] == some[..., :-1])[filled]) > 0.7:
        return "labels"
    return "PET" if re.search(r"(?i)(^|[^a-z])(pet|fdg)([^a-z]|$)", name) else "T1"
