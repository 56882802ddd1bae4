"""Taking in uploaded tables."""

from collections.abc import Sequence

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from imbalmed_core.cohort.cohort import Cohort
from imbalmed_core.errors import BadCellsError
from imbalmed_core.files import File
from imbalmed_core.phrases import SETTING_LABELS, setting_label
from imbalmed_core.services import overview
from imbalmed_core.ui.text import plain, table


def as_file(upload: UploadedFile) -> File:
    return File(upload.name, upload.getvalue())


def identity(uploads: Sequence[UploadedFile | None]) -> tuple[str, ...]:
    return tuple(upload.file_id for upload in uploads if upload)


def uploader_key(name: str) -> str:
    return f"{name} {st.session_state.get('uploads taken', 0)}"


def clear_uploaders() -> None:
    st.session_state["uploads taken"] = st.session_state.get("uploads taken", 0) + 1


def setting_choice(label: str, unstated: str) -> str | None:
    return st.selectbox(
        label,
        list(SETTING_LABELS),
        None,
        format_func=lambda setting: setting_label(setting).capitalize(),
        placeholder=unstated,
        accept_new_options=True,
    )


def reviewed(cohort: Cohort) -> Cohort | None:
    """Show what was read. None while there are impossible cells that the user has not let go."""
    st.markdown(plain(overview.headline(cohort)))
    with st.expander("What was read"):
        if not (outcomes := overview.outcome_table(cohort)).empty:
            table(outcomes)
        for note in cohort.notes:
            st.caption(f"**{note.kind.capitalize()}.** {plain(note)}")
        st.dataframe(overview.variable_table(cohort), hide_index=True)
    try:
        cohort.check_cells()
    except BadCellsError as error:
        message = st.empty()
        if not st.checkbox("Leave the impossible values out, and go on", key=f"skip {error}"):
            message.error(plain(error), icon=":material/error:")
            return None
    return cohort.without_bad_cells()
