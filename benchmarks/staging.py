"""Early-late fusion on real scans with simulated atrophy: `python -m benchmarks.staging DIR`.

Each of nine people is given four grades of atrophy, and a CT made from each. A rerun resumes.
"""

import resource
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from imbalmed_core.files import File, write_file
from imbalmed_core.imaging.image_files import read_image
from imbalmed_core.imaging.simulation import resizing
from imbalmed_core.jobs.parallel import Workers
from imbalmed_core.jobs.progress import silent
from imbalmed_core.services.staging import MODEL, run_staging, with_maps
from imbalmed_core.staging.fusion import People, Scaling, fit_fusion
from imbalmed_core.staging.model import StagingModel
from imbalmed_core.staging.store import Store
from imbalmed_core.staging.table import ScanTable
from imbalmed_core.study.record import Record, Results, Settings
from tests.imaging.heads import LABELLED, MANUAL, labelled, simulated_ct

# Per CDR, the size of the medial temporal lobe and of the ventricles.
GRADES = {"0": (1, 1), "0.5": (0.85, 1.25), "1": (0.7, 1.55), "3": (0.55, 1.9)}
MEDIAL_TEMPORAL = (*MANUAL["Hippocampus"], 31, 32, 116, 117)
PLANTED = ("hippocampus", "amygdala", "entorhinal", "ventricle")
SETTINGS = Settings(preset="early-late-fusion", quick=True, shows_leak=True)
MANY_PEOPLE = 1400


def write_scans(folder):
    rows, rng = [], np.random.default_rng(0)
    for number in sorted(set(LABELLED) - {"1024"}):  # 1024 is 1004 again.
        scan, labels = labelled(number)
        parts = [np.isin(labels.voxels, each) for each in (MEDIAL_TEMPORAL, MANUAL["Ventricles"])]
        for cdr, ratios in GRADES.items():
            name = f"{number}-{cdr}"
            rows.append([name, number, cdr, f"{name}_T1w.nii.gz", f"{name}_ct.nii.gz", 1])
            if not (folder / rows[-1][4]).exists():
                brain = resizing(scan.volume, zip(parts, ratios, strict=True)).pull(scan.volume)
                write_file(
                    folder / rows[-1][3], brain.holding(brain.voxels.astype(np.int16)).to_nifti()
                )
                write_file(
                    folder / rows[-1][4], simulated_ct(brain.at_spacing(1.5), rng).to_nifti()
                )
    columns = ["patient_id", "family", "CDR", "mri", "ct", "SIMULATED"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "scans.csv", index=False)


def accuracies(table, folder):
    """Of each method, over everyone, each scored by models that never saw their person."""
    run_staging(table, SETTINGS, folder, Workers(), silent)
    answers = Results.of(folder, Record.of(folder)).tables["answers"]
    is_right = np.stack(answers["chances"]).argmax(axis=1) == answers["label"]
    return is_right.groupby(answers["method"], sort=False).mean()


def print_evidence(model_path, table):
    model = StagingModel(File(MODEL, model_path.read_bytes()))
    found, seconds = [], []
    for _, paths in table.paths[table.stages == "CDR 3"].iterrows():
        start = time.perf_counter()
        staged = model.stage(
            {name: read_image(Path(p), p)[0] for name, p in paths.items() if p}, {}
        )
        seconds.append(time.perf_counter() - start)
        found += [any(word in name for word in PLANTED) for name in list(staged.regions)[:5]]
    print(f"Of the five regions that drove each severe case, {np.mean(found):.0%} were planted")
    print(f"Scoring a patient: {np.median(seconds):.1f} s")


def print_memory(table, folder):
    """One epoch on the same maps repeated, with stages as uneven as in a real cohort."""
    chances = table.stages.map({"CDR 0": 20, "CDR 0.5": 7}).fillna(1.5)
    rows = chances.sample(MANY_PEOPLE, replace=True, weights=chances, random_state=0).index
    store = Store.of(folder / "cache", dict(table.paths.items()), SETTINGS.resnet, silent)
    people = People(store, store.keys.loc[rows], {})
    labels, checkpoint = pd.factorize(table.stages[rows], sort=True)[0], folder / "many.pt"
    fit_fusion(people, labels, Scaling.fit(people, labels), 1, 0, checkpoint, lambda *_: 0.0)
    checkpoint.unlink()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"Training on {MANY_PEOPLE:,} people: {peak:.1f} GB")


def main(folder):
    write_scans(folder)
    table, failures = with_maps(
        ScanTable.of(folder / "scans.csv"), folder / "maps", Workers(), silent
    )
    print(f"{table.paths.ne('').sum().to_dict()} passed quality control", *failures, sep="\n")
    rng = np.random.default_rng(0)
    shuffled = table.stages.groupby(table.families).transform(
        lambda own: rng.permutation(own.tolist())
    )
    half = table.paths.assign(
        CT=table.paths["CT"].mask(rng.permutation(len(shuffled)) % 2 == 0, "")
    )
    tables = {
        "whole": table,
        "half the CT missing": replace(table, paths=half),
        "shuffled": replace(table, stages=shuffled),
        "shuffled, half missing": replace(table, stages=shuffled, paths=half),
    }
    found = {name: accuracies(own, folder / name) for name, own in tables.items()}
    print("Accuracy; chance is 0.25", pd.DataFrame(found).round(2).to_string(), sep="\n")
    print_evidence(folder / "whole" / MODEL, table)
    print_memory(table, folder / "whole")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
