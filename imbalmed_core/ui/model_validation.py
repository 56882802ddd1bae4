"""Validating the model in use on the site's own follow-up, and recalibrating it."""

import streamlit as st

from imbalmed_core.report.typesetting import document_pdf
from imbalmed_core.services import exports
from imbalmed_core.ui.document import show_document
from imbalmed_core.ui.intake import chosen_cohort
from imbalmed_core.ui.session import Session, announce
from imbalmed_core.ui.text import showing_errors


def model_validation(session: Session) -> None:
    st.markdown(
        "Check the model in use on your own patients with follow-up. They must not be among those "
        "that it was trained on."
    )
    model, clinic = session.model, session.workspace.site.clinic
    with showing_errors():
        cohort, upload = chosen_cohort(session, "Validate on", model=model)
        if cohort is None:
            return
        from imbalmed_core.risk.recalibration import recalibrated
        from imbalmed_core.services.validation import validate

        threshold = (
            st.number_input(
                "Decision threshold (%)", 1, 99, round(100 * clinic.threshold), width=170
            )
            / 100
        )
        with st.spinner("Validating"):
            identity = upload.identity if upload else cohort.source
            result = session.remembered(
                "validation",
                (identity, threshold),
                lambda: validate(model, cohort, threshold, clinic.horizon),
            )
        with st.container(horizontal=True):
            is_clicked = st.button(
                "Recalibrate to these patients",
                type="primary",
                help="Saves a new version, and keeps this one.",
            )
            for label, write, name in (
                (
                    "Model card with this validation",
                    lambda: document_pdf(result.card),
                    "model_card.pdf",
                ),
                ("Measures as CSV", lambda: exports.csv_bytes(result.metrics), "metrics.csv"),
            ):
                st.download_button(
                    label, write, name, icon=":material/download:", on_click="ignore"
                )
        if is_clicked:
            with st.spinner("Recalibrating"):
                session.choose_model(session.workspace.models.add(recalibrated(model, result.site)))
                if upload:
                    upload.finish(session)
                announce("A recalibrated version is saved, and in use.")
            st.rerun()
        show_document(result.findings)
