"""When a login is needed, and whether it is set up."""

import ipaddress
import tomllib
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from imbalmed_core.errors import InputError
from imbalmed_core.files import home_folder

_AUTH_KEYS = ("redirect_uri", "cookie_secret", "client_id", "client_secret", "server_metadata_url")
_PROXY_HEADERS = ("forwarded", "x-forwarded-", "x-real-ip", "via")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def is_local(address: str | None, headers: Mapping[str, str]) -> bool:
    """Whether the server listens on loopback alone, and no proxy has passed this request on."""
    own = {name.lower(): value for name, value in headers.items()}
    try:
        hosts = [
            urlsplit(url).hostname
            for url in (f"//{own.get('host', address)}", own.get("origin"))
            if url
        ]
    except ValueError:
        return False
    is_proxied = any(name.startswith(_PROXY_HEADERS) for name in own)
    return all(map(is_loopback, [address, *hosts])) and not is_proxied


def secrets() -> dict[str, Any]:
    """The workspace's secrets.toml, whose [auth] section is Streamlit's; empty if there is none."""
    path = home_folder() / "secrets.toml"
    try:
        content = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as TOML. Correct it.") from error
    if path.exists() and (
        absent := [key for key in _AUTH_KEYS if not content.get("auth", {}).get(key)]
    ):
        raise InputError(f"{path} lacks {', '.join(absent)} under [auth]. Add what is missing.")
    return content


def how_to_set_up() -> str:
    return (
        "Beyond this machine, and behind a proxy, IMBALMED needs a login. Write your OpenID "
        "Connect "
        f"provider's {', '.join(_AUTH_KEYS)} under [auth] in secrets.toml in the workspace's "
        "folder, and name the first user with: imbalmed user EMAIL --role administrator. "
        "docs/deployment.md has the steps."
    )
