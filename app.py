"""The dashboard's entry point: `streamlit run app.py`."""

import gc

import streamlit as st
from starlette.middleware import Middleware

from imbalmed_core.services.access import secrets
from imbalmed_core.ui import frame
from imbalmed_core.ui.access import FileGuard, require_user

# A long list is millions of small objects; at the default of 700, collecting takes a third of it.
gc.set_threshold(20_000)

# Each page's title and icon; its file is named after the title.
PAGES = {
    "Patients": "groups",
    "Patient": "person",
    "Decisions": "alt_route",
    "Modalities": "stacks",
    "Explanations": "insights",
    "Imaging": "neurology",
    "Data": "upload_file",
    "Models": "model_training",
}
FOR_ADMINISTRATORS = {"Study": "experiment", "Administration": "settings"}


def main() -> None:
    st.set_page_config(page_title="IMBALMED", page_icon="🧠", layout="wide")
    offered = PAGES | (FOR_ADMINISTRATORS if require_user().is_administrator else {})
    pages = [
        st.Page(
            f"pages/{title.lower()}.py",
            title=title,
            icon=f":material/{icon}:",
            default=title == "Patients",
        )
        for title, icon in offered.items()
    ]
    frame.run(st.navigation(pages))


# As an App, a deep link after a cold start also goes through `main`.
app = st.App(main, secrets=secrets() or None, middleware=[Middleware(FileGuard)])
