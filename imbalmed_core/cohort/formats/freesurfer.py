"""FreeSurfer's and FastSurfer's stats files, each as a one-row table of volumes."""

import re
from pathlib import PurePosixPath

import pandas as pd

from imbalmed_core.cohort.formats.sources import Member
from imbalmed_core.cohort.table import Table
from imbalmed_core.errors import InputError
from imbalmed_core.files import decode

STATS = "FreeSurfer stats"
SCAN, SOFTWARE = "scan", "software"
# A subject's folder holds many more, of other atlases and measures.
USED_FILES = re.compile(r"(?i)(aseg|aseg\+DKT|[lr]h\.aparc(\.DKTatlas\.mapped)?)\.stats$")


def read_stats(member: Member) -> Table:
    text = decode(member.name, member.read())
    lines = [line.split() for line in text.splitlines() if line.strip()]
    about = {line[1]: line[2:] for line in lines if line[0] == "#" and len(line) > 2}
    header = about.get("ColHeaders", [])
    rows = [line for line in lines if not line[0].startswith("#")]
    size = next((name for name in ("Volume_mm3", "GrayVol") if name in header), None)
    is_whole = rows and all(len(row) == len(header) for row in rows)
    if not (size and is_whole and "StructName" in header) or about.get("NRows", [0])[0] not in (
        0,
        str(len(rows)),
    ):
        raise InputError(f"{member.name} is not a whole aseg or aparc stats file. Copy it again.")
    source = " ".join([member.name, *about.get("AnnotationFile", [])])
    is_fastsurfer = re.search(r"(?i)\+DKT|\.mapped", source) or "fastsurfer" in text.lower()
    if size == "GrayVol" and not is_fastsurfer and not re.search(r"aparc\.(annot|stats)", source):
        raise InputError(
            f"{member.name} is of another atlas than ADNI's volumes. Give lh.aparc.stats and "
            "rh.aparc.stats."
        )
    side = "".join(about.get("hemi", [])) + " " if size == "GrayVol" else ""
    volumes = {side + row[header.index("StructName")]: row[header.index(size)] for row in rows}
    for measure in re.findall(r"(?m)^# Measure (.*)", text):
        # The second-to-last field, since some files drop a comma before it.
        if len(fields := measure.split(",")) > 3:
            volumes.setdefault(fields[1].strip().split(" ")[0], fields[-2].strip())
    # Pipelines often give every subject one name, so their own folder is the better witness.
    path = PurePosixPath(member.name)
    folder = path.parent.parent.name if path.parent.name == "stats" else ""
    scan = folder or "".join(about.get("subjectname", [])) or path.parent.name or path.stem
    cells = {SCAN: scan, SOFTWARE: "FastSurfer" if is_fastsurfer else "FreeSurfer"} | volumes
    return Table(member.name, pd.DataFrame(cells, [1], dtype=str), layout=STATS)
