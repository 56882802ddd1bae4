"""Who is at the browser. Nothing is shown, or downloaded, before this is settled."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import streamlit as st
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from imbalmed_core.services import access
from imbalmed_core.ui.text import plain
from imbalmed_core.workspace.database import Database, local_user
from imbalmed_core.workspace.site import Site

_GUARDED_PATHS = ("/media/", "/_stcore/upload_file/")
# The login cookies that Streamlit has verified on opening a page, and whose they are.
_logins: dict[str, str] = {}


@dataclass(frozen=True)
class User:
    name: str
    is_administrator: bool
    is_logged_in: bool = False


def _has_login() -> bool:
    return bool(access.secrets() or (st.secrets.load_if_toml_exists() and "auth" in st.secrets))


def _needs_login(headers: Mapping[str, str]) -> bool:
    """Once a login is set up it always holds, since a proxy need not announce itself."""
    return _has_login() or not access.is_local(st.get_option("server.address"), headers)


def _fingerprint(cookies: Mapping[str, str]) -> str:
    own = sorted(value for name, value in cookies.items() if name.startswith("_streamlit_user"))
    return hashlib.sha256(repr(own).encode()).hexdigest() if own else ""


def require_user() -> User:
    """The user; or, in place of the page, the way to become one."""
    if not _needs_login(st.context.headers):
        return User(local_user(), True)
    is_logged_in = _has_login() and st.user.get("is_logged_in")
    email = str(st.user.get("email") or "").lower() if is_logged_in else ""
    is_verified = str(st.user.get("email_verified", True)).lower() == "true"
    if email and is_verified and (role := Site(Database()).users().get(email)):
        if fingerprint := _fingerprint(st.context.cookies):
            _logins[fingerprint] = email
        return User(email, role == "administrator", True)
    # Without this, Streamlit would list the files of pages/ by itself.
    st.navigation([st.Page(lambda: None, title="IMBALMED")], position="hidden")
    st.title("IMBALMED")
    if not _has_login():
        st.error(plain(access.how_to_set_up()), icon=":material/lock:")
    elif is_logged_in:
        st.error("Your account has no access. Ask an administrator.", icon=":material/lock:")
        st.button("Log out", on_click=st.logout)
    else:
        st.button("Log in", type="primary", on_click=st.login)
    return st.stop()


class FileGuard:
    """Streamlit serves a download to whoever has its address; this asks for the login too."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and any(part in scope["path"] for part in _GUARDED_PATHS):
            request = HTTPConnection(scope)
            email = _logins.get(_fingerprint(request.cookies))
            if _needs_login(request.headers) and not (email and email in Site(Database()).users()):
                await PlainTextResponse("Log in first.", 403)(scope, receive, send)
                return
        await self.app(scope, receive, send)
