import datetime
import sqlite3
from dataclasses import replace

import pytest
from pandas.testing import assert_frame_equal

from imbalmed_core import InputError, RiskModel
from imbalmed_core.cohort.simulation import simulate
from imbalmed_core.imaging.findings import Findings, Measured, Scan
from imbalmed_core.services import entry
from imbalmed_core.services.workspace import Workspace, assess, filtered, patient_list
from tests.helpers import RISKS, csv_file
from tests.imaging.heads import marked_head

MODEL = RiskModel.load("mci")
FILE = "patient_id,name,visit_date,dx,age,apoe4\n007,Zoë Example,2024-03-01,MCI,74,1\n"


def add(workspace, text, collection="Clinic"):
    return workspace.add_patients(MODEL.read(csv_file(text, "export.csv")), collection)


def correct(workspace, **values):
    (patient,) = workspace.patients.latest()
    form = entry.Form("007", patient.name, datetime.date(2024, 3, 1), "", "MCI", values, {})
    entry.save_form(workspace, patient, patient.visits[0], form, MODEL.variables)


def only_visit(workspace):
    ((visit,),) = (patient.visits for patient in workspace.patients.latest())
    return visit


def test_stored_patients_score_as_their_file_does_after_a_restart(workspace, demo):
    cohort = demo.read(csv_file(simulate(40, 5).table.sample(frac=1, random_state=0)))
    workspace.add_patients(cohort, "Study")
    listing = patient_list(demo, Workspace().patients.latest()).reset_index(drop=True)
    columns = ["patient_id", "visit_date", *RISKS, "notes"]
    assert_frame_equal(listing[columns], demo.predict(cohort)[columns])
    assert workspace.add_patients(cohort, "Study") == {"unchanged": 40}


def test_a_corrected_file_updates_and_a_new_date_adds_a_visit(workspace):
    add(workspace, FILE)
    assert add(workspace, FILE.replace("74,1", "75,")) == {"updated": 1}
    assert [only_visit(workspace).value(name) for name in ("AGE", "APOE4")] == [75, None]
    add(workspace, FILE.replace("2024", "2023"))
    assert [visit.date[:4] for visit in workspace.patients.get(1).history] == ["2023", "2024"]


def test_a_corrected_date_moves_the_visit(workspace, demo):
    table = simulate(1, 5).table.head(1)
    for date in ("2011-05-04", "2011-04-05"):
        workspace.add_patients(demo.read(csv_file(table.assign(EXAMDATE=date))), "Study")
    assert only_visit(workspace).date == "2011-04-05"


def test_each_value_keeps_its_source_and_a_correction_outlasts_the_same_file(workspace):
    add(workspace, FILE)
    correct(workspace, AGE=76.0, APOE4=1.0)
    add(workspace, FILE)
    entries = only_visit(workspace).entries
    assert (entries["AGE"][:3], entries["APOE4"].source) == ((76, "", "Typed in"), "export.csv")


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda w: add(w, FILE + "8,B,2024-03-01,MCI,74,3\n"), "3 is impossible"),
        (lambda w: add(w, FILE.replace("\n007,Zoë", "\n8,B,,MCI,70,0\n007,Al")), "another name"),
        (lambda w: correct(w, AGE=740.0), "Age cannot be 740"),
    ],
)
def test_bad_input_changes_nothing(workspace, attempt, message):
    add(workspace, FILE)
    before = workspace.patients.latest()
    with pytest.raises(InputError, match=message):
        attempt(workspace)
    assert workspace.patients.latest() == before


def test_the_same_id_in_another_collection_is_another_person(workspace):
    add(workspace, FILE)
    assert add(workspace, FILE.replace("Zoë", "Al"), "Other") == {"added": 1}


def test_typing_in_a_taken_id_overwrites_nobody(workspace):
    add(workspace, FILE)
    new = entry.new_patient(made_up=False)
    form = entry.Form("007", "", None, "clinic", "MCI", {"AGE": 60.0}, {})
    with pytest.raises(InputError, match="already has this ID"):
        entry.save_form(workspace, new, entry.new_visit(new, {}), form, MODEL.variables)


def test_the_demo_scores_a_made_up_patient_who_stays_nameless(workspace, demo):
    new = entry.new_patient(made_up=True)
    form = entry.Form("real id", "Real Name", None, "clinic", "MCI", {"MMSE": 26.0}, {})
    key = entry.save_form(workspace, new, entry.new_visit(new, {}), form, demo.variables)
    patient = workspace.patients.get(key)
    assert (patient.name, patient.patient_id) == ("", new.patient_id)
    assert assess(demo, patient, patient.visits[0]).risks
    assert not assess(demo, replace(patient, simulated=False), patient.visits[0]).risks


def test_deleting_leaves_no_trace_in_the_file(workspace):
    add(workspace, FILE)
    (patient,) = workspace.patients.latest()
    key = workspace.scans.add(patient.key, Scan(marked_head(), "T1", "2024-01-01"))
    workspace.scans.complete(
        key, Measured(Findings(kind="T1"), {"a": b"voxels of the scan" * 9000})
    )
    traces = [b"Example", b"2024-03-01", b"voxels of the scan"]
    assert all(trace in workspace.database.path.read_bytes() for trace in traces)
    workspace.patients.delete(patient.key)
    left = b"".join(path.read_bytes() for path in workspace.database.path.parent.iterdir())
    assert not any(trace in left for trace in traces)


def test_deleted_demo_patients_stay_away(workspace):
    workspace.welcome()
    assert workspace.collections.sizes() == {"Demo": 60}
    workspace.collections.delete("Demo")
    Workspace().welcome()
    assert workspace.collections.sizes() == {}


def test_search_ignores_case_and_accents_and_is_not_a_pattern(workspace):
    add(workspace, FILE)
    listing = patient_list(MODEL, workspace.patients.latest())
    found = [len(filtered(listing, words, None, None, 48, 0)) for words in ("exam ZOE", ".*", "(")]
    assert found == [1, 0, 0]


def test_models_and_the_choice_survive_a_restart(workspace, clinic_model):
    workspace.models.choose(workspace.models.add(clinic_model))
    models = Workspace().models
    assert models.get(models.chosen).to_bytes() == clinic_model.to_bytes()
    models.delete(clinic_model.id)
    assert models.chosen == "demo"


def test_a_newer_or_damaged_workspace_is_left_alone(workspace):
    sqlite3.connect(workspace.database.path).execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(InputError, match="newer IMBALMED"):
        Workspace()
    workspace.database.path.write_bytes(b"not a database" * 99)
    with pytest.raises(InputError, match="cannot be used"):
        Workspace()
