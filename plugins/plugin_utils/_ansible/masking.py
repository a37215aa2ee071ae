"""Decide what is a secret, and register it with Ansible, which then masks it in all output."""

import re
from collections.abc import Iterable
from dataclasses import is_dataclass, replace
from typing import Any

from ansible.module_utils.secrets import mask_secrets, register_secrets

_SECRET_NAME = re.compile(r"(token|pass(word|wd|phrase)?|secret|credentials?|(api|access|secret)[-_]?key)$", re.I)
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+(?=@)|(?:(?<=token=)|(?<=password=)|(?<=secret=))[^&,\s]+", re.I)
# Masking these would hide ordinary words and numbers everywhere, and they protect nothing.
_NOT_SECRET = re.compile(r"true|false|simple|.{0,3}", re.IGNORECASE)


def register(settings: Iterable[tuple[object, object]]) -> None:
    """Register the secrets among flags or environment variables, given as names with their values."""
    for name, value in settings:
        text = "" if value is None else str(value)
        found = [text] if _SECRET_NAME.search(str(name)) else _URL_CREDENTIALS.findall(text)
        register_secrets(secret for secret in found if not _NOT_SECRET.fullmatch(secret))


def masked(data: Any) -> Any:
    """Return text or plain data with every registered secret replaced, for output that bypasses Ansible."""
    if is_dataclass(data) and not isinstance(data, type):
        return replace(data, **masked(vars(data)))
    if isinstance(data, dict):
        return {key: masked(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return type(data)(map(masked, data))
    return mask_secrets(data) if isinstance(data, str) else data
