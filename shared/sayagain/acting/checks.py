"""Read a profile, and find its mistakes before anything listens."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from sayagain.acting import keyboard, plan
from sayagain.acting.document import Document, Place, nearest
from sayagain.acting.profile import OPTIONS, Command, Mqtt, Profile, Sequence, Step, Wake, Written
from sayagain.backend import Teaching
from sayagain.errors import SayagainError
from sayagain.settings import IGNORE
from sayagain.vocabulary.names import clean_name


def load_profile(path: str | Path, backend: Teaching) -> Profile:
    """Raises `bad_profile`, with the line and the nearest valid word."""
    return _Checker(path, backend).profile()


def _slots_of_commands(backend: Teaching, vocab: str) -> dict[str, Set[str]]:
    """Each command of a vocabulary, with the slots that it can fill."""
    info = backend.describe(vocab)
    slots: dict[str, Set[str]] = {
        name: set() for name in info.commands if name not in (IGNORE, *info.word_folders)
    }
    if not info.intents:
        return slots
    from sayagain.grammar import compile_grammar

    graph = compile_grammar(backend.sentences(vocab))
    filled: defaultdict[int, set[str]] = defaultdict(set)  # on some way to each node
    waiting = [0]
    while waiting:
        node = waiting.pop()
        for link in graph.links.get(node, ()):
            brought = filled[node] | {fill.slot for fill in link.fills}
            if link.target not in filled or not brought <= filled[link.target]:
                filled[link.target] |= brought
                waiting.append(link.target)
    for node, ending in graph.endings.items():
        slots[ending.command] = {*slots.get(ending.command, ()), *ending.slots, *filled[node]}
    return slots


class _Checker:
    """Each method checks one table, and returns it with its names in their one spelling."""

    def __init__(self, path: str | Path, backend: Teaching) -> None:
        self._document = Document(path)
        self._path = Path(path).absolute()
        self._written = self._document.convert(Written)
        self._warnings: dict[str, str] = {}  # one for each missing program
        self._main_names: dict[str, str] = {}
        with self._at("vocab"):
            self._vocab = clean_name(self._written.vocab, "vocabulary")
        try:
            self._slots = _slots_of_commands(backend, self._vocab)
        except SayagainError as error:
            if error.code != "unknown_vocabulary":
                raise
            advice = nearest(self._vocab, [info.name for info in backend.vocabularies()])
            raise self._document.error(
                ("vocab",), f'there is no vocabulary "{self._vocab}": {advice}'
            ) from None

    def profile(self) -> Profile:
        written = self._written
        commands = dict(self._command(name, command) for name, command in written.commands.items())
        for name, command in written.commands.items():
            if command.confirm and self._main(command.confirm.command) == self._main(name):
                problem = "a command cannot confirm itself: an echo or a stammer would do so"
                raise self._document.error(("commands", name, "confirm"), problem)
        modes = {
            mode: tuple(self._main(self._known(name, "modes", mode, n)) for n, name in enumerate(names))
            for mode, names in written.modes.items()
        }
        for cue, sequence in written.on.items():
            self._sequence(sequence, set(), "on", cue)
        self._push_to_talk()
        if written.mqtt:
            self._mqtt(written.mqtt)
        with self._at("name"):
            name = clean_name(self._path.stem if written.name is None else written.name, "stream")
        checked: dict[str, Any] = {
            "vocab": self._vocab,
            "name": name,
            "wake": written.wake and self._wake(written.wake),
            "mode": self._mode(written.mode, "mode") or next(iter(modes), None),
            "modes": modes,
            "commands": commands,
            "known": tuple(self._slots),
            "warnings": tuple(self._warnings.values()),
        }
        return Profile(path=self._path, **asdict(written) | checked)

    @contextmanager
    def _at(self, *place: str | int) -> Iterator[None]:
        """Give the line to an error from the block."""
        try:
            yield
        except SayagainError as error:
            raise self._document.error(place, error.message) from None

    def _known(self, name: str, *place: str | int) -> str:
        with self._at(*place):
            name = clean_name(name)
        if name not in self._slots:
            problem = f'"{self._vocab}" has no command "{name}": {nearest(name, self._slots)}'
            raise self._document.error(place, problem)
        return name

    def _main(self, name: str) -> str:
        return self._main_names.get(clean_name(name), clean_name(name))

    def _mode(self, mode: str | None, *place: str) -> str | None:
        if mode is not None and mode not in self._written.modes:
            raise self._document.error(
                place, f'there is no mode "{mode}": {nearest(mode, self._written.modes)}'
            )
        return mode

    def _command(self, key: str, command: Command) -> tuple[str, Command]:
        place = ("commands", key)
        places: list[Place] = [place, *((*place, "also", n) for n in range(len(command.also)))]
        name, *also = (self._known(each, *at) for each, at in zip((key, *command.also), places, strict=True))
        for each, at in zip((name, *also), places, strict=True):
            if each in self._main_names:
                raise self._document.error(at, f'"{each}" belongs to "{self._main_names[each]}" already')
            self._main_names[each] = name
        self._mode(command.switch_to, *place, "switch_to")
        slots = {slot for each in (name, *also) for slot in self._slots[each]}
        self._sequence(command, slots | command.defaults.keys(), *place)
        if confirm := command.confirm:
            confirm = replace(confirm, command=self._known(confirm.command, *place, "confirm", "command"))
        return name, replace(command, also=tuple(also), confirm=confirm)

    def _wake(self, wake: Wake) -> Wake:
        command = self._known(wake.command, "wake", "command")
        sleep = None if wake.sleep is None else self._known(wake.sleep, "wake", "sleep")
        if sleep is None and wake.for_s is None:
            raise self._document.error(("wake",), '"wake" needs "for_s" or "sleep", or it would never end')
        if sleep and self._main(sleep) == self._main(command):
            raise self._document.error(("wake", "sleep"), "one command cannot both wake and send to sleep")
        return replace(wake, command=command, sleep=sleep)

    def _push_to_talk(self) -> None:
        if (talk := self._written.push_to_talk) is None:
            return
        if (talk.key is None) == (talk.button is None) or (talk.key and talk.joystick):
            problem = '"push_to_talk" needs either a "key", or a joystick\'s "button"'
            raise self._document.error(("push_to_talk",), problem)
        with self._at("push_to_talk", "key"):
            if talk.key and len(keyboard.parse_chord(talk.key)) > 1:
                raise SayagainError("bad_profile", "push-to-talk takes one key, not a combination")

    def _mqtt(self, mqtt: Mqtt) -> None:
        from sayagain.delivery.discovery import check_prefix
        from sayagain.delivery.mqtt import Broker

        with self._at("mqtt", "url"):
            Broker(mqtt.url, '"url"')
        with self._at("mqtt", "discovery"):
            check_prefix(mqtt.discovery, '"discovery"')
        if mqtt.control:
            self._topic(mqtt.control, "mqtt", "control")

    def _topic(self, topic: str, *place: str | int) -> None:
        if not topic.isprintable() or re.search("[+#]", topic):
            raise self._document.error(place, 'a topic here is one line, without the wildcards "+" and "#"')

    def _sequence(self, sequence: Sequence, slots: Set[str], *place: str) -> None:
        self._step(sequence, slots, place)
        for number, step in enumerate(sequence.then):
            self._step(step, slots, (*place, "then", number))

    def _step(self, step: Step, slots: Set[str], place: Place) -> None:
        given: Mapping[str, object] = msgspec.to_builtins(step)
        for option, kinds in OPTIONS.items():
            if option in given and not set(kinds) & set(step.kinds):
                owners = " or ".join(f'"{kind}"' for kind in kinds)
                raise self._document.error((*place, option), f'"{option}" belongs beside {owners}')
        for key in plan.FILLED:
            for slot in plan.slots_in(given.get(key)):
                if slot not in slots:
                    advice = f"{nearest(slot, slots)} For the braces themselves, write {{{{{slot}}}}}"
                    raise self._document.error((*place, key), f'there is no slot "{slot}" here: {advice}')
        for kind in step.kinds:
            with self._at(*place, kind):
                self._action(step, kind, (*place, kind))
        if step.publish:
            self._topic(step.publish, *place, "publish")

    def _action(self, step: Step, kind: str, place: Place) -> None:
        value, problem = getattr(step, kind), None
        match kind:
            case "key" | "hold" | "release":
                keyboard.parse_chord(value)
            case "publish" if self._written.mqtt is None:
                problem = '"publish" needs a broker: add mqtt = { url = "mqtt://HOST" } at the top'
            case "publish" if plan.slots_in(value.partition("/")[0]):
                problem = "a slot cannot choose the first level of a topic"
            case "url":
                from sayagain.delivery.webhook import check_url

                if plan.slots_in(re.split(r"(?<![:/])[/?#]", value)[0]):
                    problem = "a slot cannot choose a URL's host"
                elif not all(each.isascii() and each.isprintable() for each in chain(*step.headers.items())):
                    problem = "a header must be one line of ASCII"
                else:
                    check_url(value, '"url"')
            case "run" if plan.slots_in(value[0]):
                problem = "a slot cannot choose the program"
            case "run" if not shutil.which(plan.program(value[0], self._path.parent)):
                # No error, since it may be installed later, or the profile may be tried on another machine.
                if value[0] not in self._warnings:
                    self._warnings[value[0]] = self._document.message(
                        place, f'there is no program "{value[0]}" to run'
                    )
            case "sound":
                from sayagain.audio.decode import decode

                decode(self._path.parent / value)
        if problem:
            raise SayagainError("bad_profile", problem)
