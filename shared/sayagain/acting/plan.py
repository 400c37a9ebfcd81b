"""Steps become actions, with the slots filled in. A slot's value stays text wherever it goes.

Values come from the vocabulary, which may have come from someone else's archive.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from sayagain.acting.profile import Kind, Step
from sayagain.delivery.outlet import Refused, topic_level

FILLED = ("type", "publish", "url", "run", "payload")
"""The keys whose values may name slots."""

_SLOT = re.compile(
    r"\{(\{[^\W\d][\w-]*\})\}|(?<!\$)\{([^\W\d][\w-]*)\}"
)  # {{kept}}, or {slot} but not ${VARIABLE}
_JSON = re.compile(r'\s*(\{\s*"|\[)')
_SCRIPT_FOLLOWS = re.compile(r"-[a-z]*c|-e")  # as in `sh -c`, `python -c` and `node -e`
_WINDOWS_SHELL = re.compile(r".*\.(bat|cmd)|(cmd|powershell|pwsh)(\.exe)?", re.IGNORECASE)


class Action(NamedTuple):
    kind: Kind
    step: Step  # its value and options

    def shown(self, *, secrets: bool) -> dict[str, Any]:
        """For the user. A webhook's path is its secret, and a service's output goes to a log."""
        value = getattr(self.step, self.kind)
        if self.kind == "url":
            value = re.sub(r"//[^/?#]*@", "//", value, count=1)
            value = value if secrets else re.sub(r"(?<![:/])[/?#].*", "/…", value)
        has_payload = secrets and self.kind in ("publish", "url") and self.step.payload is not None
        return {self.kind: value} | ({"payload": self.step.payload} if has_payload else {})


def slots_in(value: object) -> list[str]:
    if isinstance(value, str):
        return [found[2] for found in _SLOT.finditer(value) if found[2]]
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return [slot for part in parts for slot in slots_in(part)]


def is_json(payload: object) -> bool:
    return not isinstance(payload, str) or bool(_JSON.match(payload))


def program(name: str, folder: Path) -> str:
    """A path counts from the profile's folder. A bare name is left for PATH."""
    return str(folder / os.path.expanduser(name)) if "/" in name or os.sep in name else name  # noqa: PTH111


def plan(steps: Iterable[Step], slots: Mapping[str, str]) -> list[Action]:
    """Raises `Refused` if a slot is missing, or cannot be kept as text."""
    filled = [_filled(step, slots) for step in steps]
    return [Action(kind, step) for step in filled for kind in step.kinds]


def _filled(step: Step, slots: Mapping[str, str]) -> Step:
    def fill(template: Any, escape: Callable[[str], str] = str) -> Any:
        def value(found: re.Match[str]) -> str:
            if found[2] and found[2] not in slots:
                raise Refused(f'the sentence gave no "{found[2]}": give it one under "defaults"')
            return found[1] or escape(slots[found[2]])

        if isinstance(template, dict):
            return {key: fill(each) for key, each in template.items()}
        if isinstance(template, list):
            return [fill(each) for each in template]
        return _SLOT.sub(value, template) if isinstance(template, str) else template

    return replace(
        step,
        type=fill(step.type, _typed),
        publish=fill(step.publish, topic_level),
        url=fill(step.url, _url_part),
        run=step.run and tuple(fill(each, _escape_for(step.run, n)) for n, each in enumerate(step.run)),
        payload=fill(step.payload, _json_string if is_json(step.payload) else str),
    )


def _escape_for(arguments: tuple[str, ...], number: int) -> Callable[[str], str]:
    """A profile may hand its argument to an interpreter, and Windows gives every batch file to one."""
    is_script = number > 0 and _SCRIPT_FOLLOWS.fullmatch(arguments[number - 1])
    if is_script or _WINDOWS_SHELL.fullmatch(PureWindowsPath(arguments[0]).name):
        return _plain_word
    return _no_option if _SLOT.match(arguments[number]) and "--" not in arguments[:number] else str


def _plain_word(value: str) -> str:
    if not re.fullmatch(r"-?\d[\d.]*|\w[\w-]*|", value):
        raise Refused(f"{value!r} could be read as code: pass the slot as an argument of its own")
    return value


def _no_option(value: str) -> str:
    if re.match(r"-[^\d.]", value):
        raise Refused(f'{value!r} could be read as an option: put the argument "--" before the slot')
    return value


def _typed(value: str) -> str:
    if not value.isprintable():
        raise Refused(f"{value!r} holds a control character, which is not typed")
    return value


def _url_part(value: str) -> str:
    if value in (".", ".."):  # Servers resolve these even when they are percent-encoded.
        raise Refused(f"{value!r} would lead out of the URL's path")
    return quote(value, safe="")


def _json_string(value: str) -> str:
    return msgspec.json.encode(value).decode()[1:-1]
