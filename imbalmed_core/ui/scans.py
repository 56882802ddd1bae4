"""Attaching a scan to the open patient, and viewing it."""

import datetime

import streamlit as st

from imbalmed_core.figures.scan import slice_figure
from imbalmed_core.imaging.volume import Volume
from imbalmed_core.ui import uploads
from imbalmed_core.ui.patient import called, no_patient
from imbalmed_core.ui.session import Session, announce, remembered
from imbalmed_core.ui.text import chart, plain, showing_errors


def scans(session: Session) -> None:
    patient, workspace = session.patient, session.workspace
    if patient is None or patient.key is None:
        no_patient("their scans, or to attach one")
        return
    stored = {scan.key: scan for scan in workspace.patients.scans(patient.key)}
    st.markdown(
        f"Scans of **{plain(called(patient))}**. They are shown, and do not enter the risk."
    )
    with st.expander("Attach a scan", expanded=not stored):
        upload = st.file_uploader("NIfTI scan (.nii or .nii.gz)", key=uploads.uploader_key("scan"))
        with st.container(horizontal=True, vertical_alignment="bottom"):
            kind = st.selectbox("Kind", ["T1 MRI", "Other MRI", "CT", "PET"], width=200)
            earliest = datetime.date(1970, 1, 1)
            date = st.date_input("Date", None, earliest, "today", format="YYYY-MM-DD", width=200)
            is_attached = st.button("Attach", type="primary", disabled=not upload)
        if is_attached and upload:
            with showing_errors(), st.spinner("Reading the scan"):
                workspace.attach_scan(patient.key, uploads.as_file(upload), kind, str(date or ""))
                uploads.clear_uploaders()
                announce("The scan is attached.")
                st.rerun()
    if not stored:
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        labels = {
            key: f"{len(stored) - number}. {scan.label} {scan.date}"
            for number, (key, scan) in enumerate(stored.items())
        }
        key = st.selectbox("Scan", list(labels), format_func=labels.__getitem__, width=320)
        with st.popover("Remove"):
            if st.button("Remove this scan for good"):
                workspace.patients.delete_scan(key)
                st.rerun()
    with st.spinner("Opening the scan"):
        volume = remembered("scan", key, lambda: workspace.scan(key).greyscale())
    _viewer(volume, key)


@st.fragment
def _viewer(volume: Volume, key: int) -> None:
    columns, position = st.columns(3), []
    labels = ("Sagittal: left to right", "Coronal: back to front", "Axial: bottom to top")
    for column, label, size in zip(reversed(columns), labels, volume.voxels.shape, strict=True):
        position.append(column.slider(label, 1, size, size // 2 + 1, key=f"{key} {label}") - 1)
    for column, plane in zip(columns, volume.planes(*position), strict=True):
        with column:
            chart(slice_figure(plane), f"{plane.title} slice of the scan", key=plane.title)
    st.caption(
        "Radiological view: the patient's right (R) is on the left of the picture. "
        "A is anterior, P posterior, S superior and I inferior."
    )
