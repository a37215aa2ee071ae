"""Check a kubeconfig's fields. One that is ignored could change who we are or which route we take."""

import base64
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult, quote, urlsplit

_KNOWN = {
    "context": {"cluster", "user", "namespace"},
    "cluster": {
        *("server", "proxy-url", "disable-compression"),
        *("certificate-authority", "certificate-authority-data", "insecure-skip-tls-verify", "tls-server-name"),
    },
    "user": {
        *("client-certificate", "client-certificate-data", "client-key", "client-key-data"),
        *("token", "tokenFile", "exec", "auth-provider"),
        *("as", "as-uid", "as-groups", "as-user-extra"),
    },
}
_OTHER_LOGINS = {"username", "password"}
USE_A_SUPPORTED_LOGIN = "Use a client certificate, a token, or an exec program that asks no questions."


class FieldError(Exception):
    """A field that cannot be honoured. The text names the field and never quotes its value."""

    def __init__(self, problem: str, next_step: str) -> None:
        super().__init__(problem)
        self.next_step = next_step


def refuse_unknown(kind: str, section: Mapping[str, Any]) -> None:
    unknown = {str(name) for name, value in section.items() if value} - _KNOWN[kind] - {"extensions"}
    if unknown:
        raise FieldError(
            f"sets {' and '.join(sorted(unknown))} in its {kind}, which this collection does not support",
            USE_A_SUPPORTED_LOGIN if unknown & _OTHER_LOGINS else "Correct the spelling, or remove the field.",
        )


def server_url(cluster: Mapping[str, Any]) -> SplitResult:
    text = cluster["server"].strip()
    url = urlsplit(text if "://" in text else f"https://{text}")
    if url.scheme not in ("http", "https") or not _has_address(url):
        raise FieldError("has a server that is not an https or http address", "Write it as https://HOST:PORT.")
    if "@" in url.netloc:
        raise FieldError("has a user name in its server, which is not supported", USE_A_SUPPORTED_LOGIN)
    return url


def proxy_url(cluster: Mapping[str, Any]) -> SplitResult | None:
    if not cluster.get("proxy-url"):
        return None
    url = urlsplit(str(cluster["proxy-url"]).strip())
    if url.scheme != "http" or not _has_address(url):
        kind = url.scheme if url.scheme in ("https", "socks5", "socks5h") else "malformed"
        raise FieldError(
            f"sets a proxy-url that is not supported ({kind})",
            "Name an HTTP proxy, as http://HOST:PORT, or unset npuops_kubeconfig to go through a master.",
        )
    return url


def impersonation(user: Mapping[str, Any]) -> tuple[tuple[str, str], ...]:
    """Return the request headers for the fields as, as-uid, as-groups and as-user-extra."""
    given = [
        ("as", "Impersonate-User", [user["as"]] if user.get("as") not in (None, "") else []),
        ("as-uid", "Impersonate-Uid", [user["as-uid"]] if user.get("as-uid") not in (None, "") else []),
        ("as-groups", "Impersonate-Group", user.get("as-groups") or []),
        *(
            ("as-user-extra", f"Impersonate-Extra-{quote(key, safe='')}", values)
            for key, values in (user.get("as-user-extra") or {}).items()
        ),
    ]
    for name, _header, values in given:
        if not isinstance(values, list) or not all(isinstance(one, str) and one.isprintable() for one in values):
            raise FieldError(
                f"has a value of the wrong type in {name}",
                "Write `as` and as-uid as quoted text, and as-groups and each key of as-user-extra as lists of text.",
            )
        if values and not user.get("as"):
            raise FieldError(f"sets {name} without `as`", "Name the user to act as in `as`.")
    return tuple((header, value) for _name, header, values in given for value in values)


def oidc_token(provider: Mapping[str, Any]) -> str:
    """Return the ID token. A refresh would use up the refresh token that is in the user's file, so none is made."""
    if provider["name"] != "oidc":
        raise FieldError("sets an auth-provider other than oidc, which is not supported", USE_A_SUPPORTED_LOGIN)
    token = str((provider.get("config") or {}).get("id-token") or "")
    with suppress(ValueError, LookupError):
        if json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"] > time.time():
            return token
    raise FieldError(
        "has an auth-provider whose id-token is missing or has expired",
        "Run `kubectl --kubeconfig FILE get nodes`, which renews it. For a long run, use an exec program.",
    )


def _has_address(url: SplitResult) -> bool:
    try:
        return bool(url.hostname) and url.port != 0 and url.netloc.isprintable() and " " not in (url.hostname or "")
    except ValueError:
        return False
