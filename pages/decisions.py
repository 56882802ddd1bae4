"""From the open patient's risk to a decision."""

import streamlit as st

from imbalmed_core.ui import comparisons, decisions
from imbalmed_core.ui import patient as widgets
from imbalmed_core.ui.session import Session

session = Session()
if (patient := session.patient) is None:
    st.title("Decisions")
    widgets.no_patient("which test would tell most, and how their risk has changed")
    st.stop()
widgets.header(session.assessment(patient))
parts = {
    "Which test next": decisions.next_test,
    "What if": decisions.what_if,
    "Over time": comparisons.over_time,
    "Two patients": comparisons.two_patients,
}
for tab, part in zip(st.tabs(list(parts), on_change="rerun"), parts.values(), strict=True):
    if tab.open:
        with tab:
            part(session, patient)
