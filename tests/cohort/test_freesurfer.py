import pytest

from imbalmed_core import InputError, read_cohort
from imbalmed_core.files import File
from tests.helpers import read, real_data

ASEG = """# generating_program mri_segstats
# subjectname 007
# Measure Cortex, CortexVol Total cortical gray matter volume, 454587.6, mm^3
# Measure IntraCranialVol, ICV, Intracranial Volume, 1420434.1, mm^3
# ColHeaders Index SegId NVoxels Volume_mm3 StructName
1 53 9 3500.5 Right-Hippocampus
2 17 9 3400.0 Left-Hippocampus
3 14 9 741.0 3rd-Ventricle
"""
CORTEX = "4 1006 9 1900 ctx-lh-entorhinal\n5 2006 9 1800 ctx-rh-entorhinal\n"


def found(cohort):
    return cohort.values.iloc[0].dropna().to_dict()


def test_real_stats_files_give_the_sums_of_their_rows():
    folder = real_data("freesurfer")
    rows = [
        line.split() for path in folder.glob("*.stats") for line in path.read_text().splitlines()
    ]

    def total(*names):
        return sum(float(row[3]) for row in rows if row[0] != "#" and {row[0], row[4]} & {*names})

    ventricles = [
        f"{s}-{p}" for s in ("Left", "Right") for p in ("Lateral-Ventricle", "Inf-Lat-Vent")
    ]
    assert found(read_cohort(folder)) == pytest.approx(
        {
            "Hippocampus": total("Left-Hippocampus", "Right-Hippocampus"),
            "Ventricles": total(*ventricles),
            "Entorhinal": total("entorhinal"),
            "Fusiform": total("fusiform"),
            "MidTemp": total("middletemporal"),
            "WholeBrain": 1157593,
            "ICV": 1420434.161,
        }
    )
    assert "Entorhinal" not in found(
        read_cohort([folder / "aseg.stats", folder / "lh.aparc.stats"])
    )


def test_an_older_file_and_fastsurfers():
    old = read_cohort(File("aseg.stats", ASEG.encode()))
    assert found(old) == {"Hippocampus": 6900.5, "ICV": 1420434.1}
    assert (old.visits["patient_id"][0], old.methods["ICV"][0]) == ("007", "FreeSurfer")
    fast = read_cohort(File("aseg+DKT.stats", (ASEG + CORTEX).encode()))
    assert (found(fast)["Entorhinal"], fast.methods["Entorhinal"][0]) == (3700, "FastSurfer")


def test_subjects_of_one_name_are_told_apart_by_their_folders(tmp_path):
    for name, text in (("a", ASEG), ("b", ASEG.replace("3400", "2400"))):
        (tmp_path / name / "stats").mkdir(parents=True)
        (tmp_path / name / "stats/aseg.stats").write_text(text)
        (tmp_path / name / "stats/lh.aparc.a2009s.stats").write_text("another atlas")
    assert read_cohort(tmp_path).values["Hippocampus"].tolist() == [6900.5, 5900.5]
    with pytest.raises(InputError, match="different volumes under one subject's name"):
        read_cohort(
            [File("aseg.stats", path.read_bytes()) for path in tmp_path.rglob("aseg.stats")]
        )


@pytest.mark.parametrize("separator", ["\t", ",", " "])
@pytest.mark.parametrize("scan", ["007", "/data/subjects/007/", "007.long.base"])
def test_group_tables(separator, scan):
    text = f"Measure:volume|Left-Hippocampus|Right-Hippocampus|eTIV\n{scan}|3400|3500|0\n"
    cohort = read(text.replace("|", separator))
    assert (cohort.visits["patient_id"][0], found(cohort)) == ("007", {"Hippocampus": 6900})


@pytest.mark.parametrize("first", ["Measure:mean", "lh.aparc.area", "lh.aparc.a2009s.volume"])
def test_another_measure_or_atlas_is_refused(first):
    with pytest.raises(InputError, match="--meas volume"):
        read(f"{first}\tLeft-Hippocampus\tRight-Hippocampus\n007\t3400\t3500\n")


@pytest.mark.parametrize("first", ["subject", ""])
def test_synthseg(first):
    sides = [f"{s} {p}lateral ventricle" for s in ("left", "right") for p in ("", "inferior ")]
    header = ",".join([first, "total intracranial", *sides, "3rd ventricle"])
    cohort = read(f"{header}\n007.nii.gz,1500000,10000,500,11000,600,1500\n")
    assert found(cohort) == {"Ventricles": 22100, "ICV": 1500000}
    assert (cohort.visits["patient_id"][0], cohort.methods["ICV"][0]) == ("007", "SynthSeg")
