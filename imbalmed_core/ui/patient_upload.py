"""Adding patients from a file."""

import streamlit as st

from imbalmed_core.phrases import count
from imbalmed_core.services import template
from imbalmed_core.services.workspace import suggested_collection
from imbalmed_core.ui import uploads
from imbalmed_core.ui.session import Session, announce, remembered
from imbalmed_core.ui.text import showing_errors


def patient_upload(session: Session) -> None:
    model = session.model
    st.markdown(
        "Upload a filled-in template, an ADNIMERGE download, or a table like the one that the "
        "model was trained on. Leave a cell empty if the test was not done."
    )
    with st.container(horizontal=True):
        for label, name, write in (
            ("Excel template", "template.xlsx", template.excel_template),
            ("CSV template", "template.csv", template.csv_template),
        ):
            data = remembered(name, session.model_id, lambda write=write: write(model))  # type: ignore[misc]
            st.download_button(label, data, name, icon=":material/download:", on_click="ignore")
    files = st.file_uploader(
        "Patients (CSV or Excel)", accept_multiple_files=True, key=uploads.uploader_key("patients")
    )
    if not files:
        return
    setting = uploads.setting_choice("Where were these patients seen?", "As the file says")
    with showing_errors():
        with st.spinner("Reading"):
            read = remembered(
                "patient upload",
                (uploads.identity(files), session.model_id, setting),
                lambda: model.read([uploads.as_file(file) for file in files], setting),
            )
        if (cohort := uploads.reviewed(read)) is None:
            return
        if model.trained.simulated and not cohort.visits["simulated"].all():
            st.info("The demo model will not score these patients. Choose a real model afterwards.")
        collection = st.text_input(
            "Collection",
            suggested_collection(cohort),
            help="In one collection, the same ID is the same person, whose record is updated.",
        )
        people = count(cohort.visits["patient_id"].nunique(), "patient")
        if st.button(f"Add {people}", type="primary"):
            with st.spinner("Storing"):
                tally = session.workspace.add_patients(cohort, collection)
            uploads.clear_uploaders()
            del st.session_state["remembered patient upload"]
            announce(f"Patients: {', '.join(f'{n:,} {what}' for what, n in tally.items())}.")
            st.session_state["collection to show"] = collection.strip()
            st.switch_page("pages/patients.py")
