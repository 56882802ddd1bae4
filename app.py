"""The dashboard's entry point: `streamlit run app.py`."""

import streamlit as st

from imbalmed_core.ui import frame


def main() -> None:
    st.set_page_config(page_title="IMBALMED", page_icon="🧠", layout="wide")
    pages = [
        st.Page("pages/patients.py", title="Patients", icon=":material/groups:", default=True),
        st.Page("pages/patient.py", title="Patient", icon=":material/person:"),
        st.Page("pages/modalities.py", title="Modalities", icon=":material/stacks:"),
        st.Page("pages/explanations.py", title="Explanations", icon=":material/insights:"),
        st.Page("pages/imaging.py", title="Imaging", icon=":material/neurology:"),
        st.Page("pages/data.py", title="Data", icon=":material/upload_file:"),
        st.Page("pages/study.py", title="Study", icon=":material/experiment:"),
        st.Page("pages/models.py", title="Models", icon=":material/model_training:"),
    ]
    frame.run(st.navigation(pages))


# As an App, a deep link after a cold start also goes through `main`.
app = st.App(main)
