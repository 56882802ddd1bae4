"""Following work that runs in the background."""

import streamlit as st

from imbalmed_core.jobs.background import Job
from imbalmed_core.ui.text import plain


@st.fragment(run_every=0.7)
def follow(job: Job, key: str) -> None:
    """A progress bar, until the job ends and the whole page is drawn again."""
    state = job.state
    if state is None or state.error:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.progress(state.fraction, f"{plain(state.step)}. You can leave this page and come back.")
        if st.button("Cancel", key=f"cancel {key}"):
            job.cancel()
            st.rerun()
