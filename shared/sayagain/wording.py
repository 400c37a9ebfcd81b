"""Numbers and lists of names in messages."""

from collections.abc import Sequence

_NAMES_SHOWN = 12


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(f'"{name}"' for name in names[:_NAMES_SHOWN]) + more
