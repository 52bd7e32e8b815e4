"""`${secret:name}` stays a placeholder in every plan and build. Its value exists only in a running task."""

import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

from boltkit.errors import UsageError

# `$${` stands for a literal `${`.
_PLACEHOLDER = re.compile(r"\$\$\{|\$\{secret:([^}]*)\}")
_PASSWORD = re.compile(r"(?i)(?:key|password|pwd|sig|signature|token|secret)=([^;&\s]{4,})")
_URL_PASSWORD = re.compile(r"://[^:/@\s]*:([^@\s]+)@")
_SHORTEST_LINE = 16  # of a secret with several, such as a private key
_SHORTEST_BASE64 = 8  # a shorter one would match ordinary text


def variable_for(secret: str) -> str:
    return secret.upper().replace("-", "_")


def setting_for(secret: str) -> str:
    """The app setting that holds a secret in Azure. The prefix keeps it clear of the platform's own."""
    return f"BOLTKIT_SECRET_{variable_for(secret)}"


def secrets_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from filter(None, _PLACEHOLDER.findall(value))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from secrets_in(item)


def unescaped(value: Any) -> Any:
    """`value` as a task will see it, but for the secrets."""
    return _filled(value, lambda name: f"${{secret:{name}}}")


def _filled(value: Any, read: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return _PLACEHOLDER.sub(lambda found: read(found[1]) if found[1] else "${", value)
    if type(value) is dict:
        return {key: _filled(item, read) for key, item in value.items()}
    return [_filled(item, read) for item in value] if type(value) is list else value


class Secrets:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._revealed: dict[str, str] = {}

    def read(self, name: str) -> str:
        variable = variable_for(name)
        value = next(
            (self._variables[key] for key in (setting_for(name), variable, name) if key in self._variables), None
        )
        # Azure leaves a reference that it cannot resolve as the setting's value.
        if value and value.startswith("@Microsoft.KeyVault("):
            raise UsageError(f"The secret '{name}' is not set. Put it in the topology's key vault, and restart the app")
        if value is None:
            raise UsageError(f"The secret '{name}' is not set. Set {variable} in the environment, or in .env")
        self._revealed |= dict.fromkeys(_spellings(value), name)
        return value

    def fill(self, value: Any) -> Any:
        """`value` with each placeholder replaced."""
        return _filled(value, self.read)

    def redact(self, text: str) -> str:
        for spelling in sorted(self._revealed, key=len, reverse=True):
            text = text.replace(spelling, f"${{secret:{self._revealed[spelling]}}}")
        return text


def _spellings(value: str) -> set[str]:
    """The forms in which a client's error message is likely to quote a secret, or the password inside it."""
    lines = (line for line in map(str.strip, value.splitlines()) if len(line) >= _SHORTEST_LINE)  # as logs split it
    parts = {value, *_PASSWORD.findall(value), *_URL_PASSWORD.findall(value), *lines}
    return {form for part in parts if part for form in (part, quote(part, safe=""), *_escaped(part), *_in_base64(part))}


def _escaped(text: str) -> list[str]:
    quoted = [
        repr(text),
        repr(text.encode(errors="replace"))[1:],
        json.dumps(text),
        json.dumps(text, ensure_ascii=False),
    ]
    forms = [each[1:-1] for each in quoted]
    return [*forms, *(each.replace("'", r"\'") for each in forms)]  # as repr has it within text that has both quotes


def _in_base64(text: str) -> list[str]:
    """Base64 takes three bytes at a time, so what stands for the text depends on where in some data it begins."""
    tails = (text.encode(errors="replace")[start:] for start in range(3))
    forms = (b64encode(tail[: len(tail) // 3 * 3]).decode() for tail in tails)
    return [form for form in forms if len(form) >= _SHORTEST_BASE64]
