"""A whole workspace as one zip: its database and its studies."""

import re
import sqlite3
import tempfile
import time
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

from imbalmed_core.errors import InputError
from imbalmed_core.files import write_file, writing
from imbalmed_core.workspace.database import FILE_NAME, Database

_STUDY_FILE = re.compile(r"studies(/\w[\w.-]*)+")


def back_up(database: Database, path: Path) -> None:
    """Consistent even while the dashboard is in use."""
    home = database.path.parent
    if path.exists() and not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a backup, and would be overwritten. Choose another name.")
    with (
        writing(path) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        copy = Path(stream.name).with_name(database.path.name)
        with database.reading() as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
        archive.write(copy, copy.name)
        for file in sorted(home.glob("studies/**/*.*")):
            name = file.relative_to(home).as_posix()
            if _STUDY_FILE.fullmatch(name) and file.name != "job.json":
                archive.write(file, name)
    database.audit("made a backup")


def restore(home: Path, path: Path) -> Path | None:
    """Replace the workspace. What it held is kept, at the path that is returned."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home, prefix=".restoring-") as scratch:
        try:
            with zipfile.ZipFile(path) as archive:
                studies = {
                    n: archive.read(n) for n in archive.namelist() if _STUDY_FILE.fullmatch(n)
                }
                archive.extract(FILE_NAME, scratch)
        except (OSError, KeyError, EOFError, zlib.error, zipfile.BadZipFile) as error:
            raise InputError(
                f"{path} is missing, damaged, or no backup. Nothing was changed."
            ) from error
        # Opening it refuses a newer format, and brings an older one up to date.
        with Database(Path(scratch)).reading() as source:
            if source.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise InputError(f"{path} holds a damaged workspace. Nothing was changed.")
            kept, database = _set_aside(home), Database(home)
            with database.reading() as target:
                source.backup(target)
    for name, data in studies.items():
        write_file(home / name, data)
    # A revision that no open page has seen, so that none takes its results for current.
    database.set_setting("revision", str(time.time_ns() // 1000), "restored a backup")
    return kept


def _set_aside(home: Path) -> Path | None:
    if not (home / FILE_NAME).exists():
        return None
    kept = home / f"before-restore-{time.time_ns() // 10**6}.zip"
    try:
        database = Database(home)
    except InputError:  # Too damaged to be opened, which is when a backup is needed most.
        return (home / FILE_NAME).rename(kept.with_suffix(".sqlite"))
    back_up(database, kept)
    return kept
