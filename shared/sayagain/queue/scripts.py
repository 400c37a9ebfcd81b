"""The Lua scripts in `lua/`, each of which Redis runs as one step, called with named arguments.

A script declares its interface in comments:

    -- @args stream, group     locals that hold the keyword arguments of those names, as strings
    -- @rows id, body          `rows`, a list of tables with these fields; one that is not given is ''
    -- @uses writing           the functions of `lua/_writing.lua`
    -- @admits                 it adds new work, so Redis refuses it at its memory limit

Any other script runs even at that limit, which is how a full Redis drains. `$NAME` stands for a constant of
`keys`. Every script has `now`, Redis's time in ms, and `alive(worker)`.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping
from importlib.resources import files
from string import Template
from typing import Any

from sayagain.queue import keys

_CONSTANTS = {name: repr(value) for name, value in vars(keys).items() if name.isupper()}


def _read(name: str) -> str:
    return (files("sayagain.queue") / "lua" / f"{name}.lua").read_text(encoding="utf-8")


class Script:
    """`link.run(script(name=value))` runs it."""

    def __init__(self, name: str) -> None:
        text = _read(name)
        declared = {tag: re.findall(r"\w+", rest) for tag, rest in re.findall(r"(?m)^-- @(\w+)(.*)", text)}
        self.name, self._args = name, declared.get("args", [])
        self._blank_row = dict.fromkeys(declared.get("rows", []), b"")
        parts = [
            "#!lua" if "admits" in declared else "#!lua flags=allow-oom",
            *(_read(f"_{library}") for library in ("prelude", *declared.get("uses", []))),
            *self._bindings(),
            text,
        ]
        self.source = Template("\n".join(parts)).substitute(_CONSTANTS)
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()

    def __call__(self, rows: Iterable[Mapping[str, Any]] = (), **args: Any) -> tuple[Any, ...]:
        if args.keys() != set(self._args):
            raise TypeError(f"{self.name}.lua takes {self._args}, not {list(args)}")
        command, blank = [self, *(args[name] for name in self._args)], self._blank_row
        for row in rows:
            if len(whole := {**blank, **row}) > len(blank):
                raise TypeError(f"a row of {self.name}.lua has {list(blank)}, not {list(row)}")
            command += whole.values()
        return tuple(command)

    def _bindings(self) -> Iterable[str]:
        if self._args:
            yield f"local {', '.join(self._args)} = unpack(ARGV, 1, {len(self._args)})"
        if self._blank_row:
            fields = ", ".join(f"['{name}'] = ARGV[i + {n}]" for n, name in enumerate(self._blank_row))
            yield "local rows = {}"
            yield f"for i = {len(self._args) + 1}, #ARGV, {len(self._blank_row)} do"
            yield f"  rows[#rows + 1] = {{{fields}}}"
            yield "end"
