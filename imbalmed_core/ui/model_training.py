"""Training a model on an uploaded cohort."""

import streamlit as st

from imbalmed_core.cohort.reading import read_cohort
from imbalmed_core.services.training import train_model
from imbalmed_core.ui import uploads
from imbalmed_core.ui.session import Session, announce, remembered
from imbalmed_core.ui.text import progress_bar, showing_errors


def model_training(session: Session) -> None:
    st.markdown(
        "Upload people with follow-up. ADNIMERGE is read as it is; any other table needs a spec "
        "that names its columns. The cohort is not stored, and the model keeps no one's record."
    )
    left, right = st.columns(2)
    files = left.file_uploader(
        "Cohort (CSV or Excel)", accept_multiple_files=True, key=uploads.uploader_key("cohort")
    )
    spec = right.file_uploader("Spec (TOML), if needed", key=uploads.uploader_key("spec"))
    if not files:
        return
    with showing_errors():
        with st.spinner("Reading"):
            read = remembered(
                "cohort upload",
                uploads.identity([*files, spec]),
                lambda: read_cohort(
                    [uploads.as_file(file) for file in files],
                    uploads.as_file(spec) if spec else None,
                ),
            )
        if (cohort := uploads.reviewed(read)) is None:
            return
        left, right = st.columns(2)
        title = left.text_input("Name of the model (optional)", max_chars=80)
        if not cohort.visits["setting"].any():
            with right:
                setting = uploads.setting_choice("Whom is it for?", "This site's patients")
            cohort = cohort.in_setting(setting)
        if st.button("Train", type="primary"):
            with progress_bar() as progress:
                model = train_model(cohort, title=title.strip(), progress=progress)
                # Stored before the page is touched again: a click elsewhere would end this run.
                session.choose_model(session.workspace.models.add(model))
            uploads.clear_uploaders()
            del st.session_state["remembered cohort upload"]
            announce("The model is trained, and in use.")
            st.rerun()
