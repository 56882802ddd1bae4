"""Training a model, on uploaded files or on a stored collection."""

import streamlit as st

from imbalmed_core.cohort.cohort import Cohort
from imbalmed_core.services import overview
from imbalmed_core.services.training import train_model
from imbalmed_core.ui.intake import Upload, uploaded_cohort
from imbalmed_core.ui.session import Session, announce
from imbalmed_core.ui.text import plain, progress_bar, showing_errors


def model_training(session: Session) -> None:
    st.markdown(
        "Train on people with follow-up, or at least with diagnoses. Uploaded files are not "
        "stored, and the model keeps no one's record."
    )
    workspace = session.workspace
    collection = st.selectbox(
        "Train on",
        list(workspace.collections.sizes()),
        None,
        placeholder="Uploaded files",
        width=360,
    )
    with showing_errors():
        upload = None
        if collection:
            cohort = session.remembered(
                "stored cohort", collection, lambda: workspace.cohort(collection)
            )
            st.markdown(plain(overview.headline(cohort)))
        elif upload := uploaded_cohort(session, "Files of the cohort", None):
            cohort = upload.cohort
        else:
            return
        title = st.text_input("Name of the model (optional)", max_chars=80, width=360)
        train_button(session, cohort, upload, "Train", title=title.strip())


def train_button(
    session: Session,
    cohort: Cohort,
    upload: Upload | None,
    label: str,
    *,
    title: str = "",
    is_main: bool = True,
) -> None:
    if not st.button(label, type="primary" if is_main else "secondary"):
        return
    with progress_bar() as progress:
        model = train_model(cohort, title=title, progress=progress)
        # Stored before the page is touched again: a click elsewhere would end this run.
        session.choose_model(session.workspace.models.add(model))
        if upload:
            upload.finish(session)
        announce("The model is trained, and in use.")
    st.switch_page("pages/models.py")
