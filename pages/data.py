"""Bringing patients in."""

import streamlit as st

from imbalmed_core.ui.collections import collections
from imbalmed_core.ui.patient_form import patient_form
from imbalmed_core.ui.patient_upload import patient_upload
from imbalmed_core.ui.scan_upload import scan_upload
from imbalmed_core.ui.session import Session

session = Session()
st.title("Data")
parts = {
    "Upload a file": patient_upload,
    "Type in or correct": patient_form,
    "Attach a scan": scan_upload,
}
if session.user.is_administrator:
    parts["Collections"] = collections
is_correcting = session.patient and st.session_state.get("correcting") == session.patient.key
tabs = st.tabs(list(parts), default="Type in or correct" if is_correcting else None)
for tab, part in zip(tabs, parts.values(), strict=True):
    with tab:
        part(session)
