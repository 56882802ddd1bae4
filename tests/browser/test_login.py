import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
from playwright.sync_api import expect

from imbalmed_core.services.workspace import Workspace
from tests.browser.driver import PAGES, Dashboard, free_port, listening_on, server
from tests.helpers import ROOT

PATHS = ["", *(f"{title.lower()}?patient=3" for title in PAGES[1:])]
PLAIN_STREAMLIT = (sys.executable, "-m", "streamlit", "run", ROOT / "app.py", "--server.port")


@contextmanager
def provider():
    port = free_port()
    process = psutil.Popen(
        [sys.executable, "-m", "oidc_provider_mock", "-p", str(port)], stderr=subprocess.DEVNULL
    )
    try:
        listening_on(process)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()


@pytest.fixture
def guarded(workspace):
    """The port of a workspace with a login, an administrator and a clinician."""
    workspace.welcome()
    workspace.site.set_role("admin@example.org", "administrator")
    workspace.site.set_role("nurse@example.org", "clinician")
    with provider() as address:
        port = free_port()
        (workspace.folder / "secrets.toml").write_text(
            f'[auth]\nredirect_uri = "http://127.0.0.1:{port}/oauth2callback"\n'
            'client_id = "imbalmed"\n'
            f'cookie_secret = "{"x" * 40}"\nclient_secret = "for the test"\n'
            f'server_metadata_url = "{address}/.well-known/openid-configuration"\n'
        )
        yield port


def logged_in(browser, address, email):
    dashboard = Dashboard(browser, address)
    # The provider's own page asks for a style sheet from the web.
    dashboard.page.route(lambda url: "//127.0.0.1" not in url, lambda route: route.abort())
    dashboard.page.goto(address)
    dashboard.page.get_by_role("button", name="Log in").click()
    dashboard.page.locator("input[name=sub]").first.fill(email)
    dashboard.page.get_by_role("button", name="Authorize").first.click()
    dashboard.sees("Log out")
    return dashboard


def shows_only(dashboard, path, text):
    dashboard.page.goto(f"{dashboard.address}/{path}")
    dashboard.sees(text)
    dashboard.settle()
    assert "Patient" not in dashboard.page.locator("body").inner_text()


def test_nothing_is_shown_or_downloaded_without_an_allowed_login(browser, workspace, guarded):
    with server(workspace.folder, port=guarded) as (address, _):
        visitor = Dashboard(browser, address)
        for path in reversed(PATHS):
            shows_only(visitor, path, "Log in")
        shows_only(logged_in(browser, address, "stranger@example.org"), PATHS[1], "has no access")

        nurse = logged_in(browser, address, "nurse@example.org")
        nurse.open("patient?patient=3")
        with nurse.page.expect_download() as download:
            nurse.page.get_by_role("button", name="PDF report").click()
        assert download.value.path().read_bytes().startswith(b"%PDF")
        assert visitor.page.request.get(download.value.url).status == 403
        assert nurse.page.request.get(download.value.url).status == 200
        nurse.open("models")
        expect(nurse.page.get_by_role("tab")).to_have_text(["Model in use"])
        nurse.open("administration")
        assert "Audit trail" not in nurse.text()

        admin = logged_in(browser, address, "admin@example.org")
        admin.go_to("Administration")
        admin.click("Audit trail", "tab")
        assert "nurse@example.org\texported a report\t3" in admin.text()
        assert "nurse@example.org\tviewed the Patient page\t3" in admin.text()
        admin.click("Users", "tab")
        admin.page.get_by_role("button", name="Remove").last.click()
        admin.settle()
        shows_only(nurse, PATHS[1], "has no access")
        assert nurse.page.request.get(download.value.url).status == 403


@pytest.mark.slow
@pytest.mark.parametrize("path", PATHS)
def test_a_deep_link_to_a_cold_server_asks_for_the_login(browser, workspace, guarded, path):
    with server(workspace.folder, PLAIN_STREAMLIT, guarded) as (address, _):
        shows_only(Dashboard(browser, address), path, "Log in")


def test_behind_a_proxy_with_no_login_set_up_nothing_is_shown(browser, workspace):
    with server(workspace.folder, PLAIN_STREAMLIT) as (address, _):
        visitor = Dashboard(browser, address)
        visitor.page.set_extra_http_headers({"X-Forwarded-For": "127.0.0.1"})
        shows_only(visitor, PATHS[1], "needs a login")
    assert Workspace().collections.sizes() == {}
