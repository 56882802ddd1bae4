"""A document of tables and figures on a page."""

import base64
from html import escape

import streamlit as st

from imbalmed_core.document import Document
from imbalmed_core.ui.text import definitions, plain, table


def show_document(document: Document) -> None:
    definitions(document.about)
    for each in document.exhibits:
        st.header(plain(each.title))
        if each.svg:
            picture = base64.b64encode(each.svg.encode()).decode()
            source = f"data:image/svg+xml;base64,{picture}"
            st.html(f'<img class="exhibit" alt="{escape(each.title)}" src="{source}">')
        if each.table is not None:
            table(each.table, left=each.text_columns)
        if each.caption:
            st.caption(plain(each.caption))
