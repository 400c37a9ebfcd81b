"""When a command counts: one state machine, with no clock, thread or device in it.

Every time is in seconds of the stream. A result comes some time after its speech, so the gate remembers when
it was muted, awake and so on, and judges each utterance by when it was spoken.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from sayagain import expiry
from sayagain.acting.profile import Command, Cue, Profile
from sayagain.result import Refusal, Result

_KEPT_SPANS = 1_000  # Far more than begin while one result is on its way.


@dataclass
class Span:
    start_s: float
    end_s: float = math.inf


class Spans:
    """The times during which something was so."""

    def __init__(self) -> None:
        self._spans: deque[Span] = deque(maxlen=_KEPT_SPANS)

    @property
    def is_open(self) -> bool:
        return bool(self._spans) and self._spans[-1].end_s == math.inf

    def add(self, start_s: float, end_s: float = math.inf) -> Span:
        self._spans.append(Span(start_s, end_s))
        return self._spans[-1]

    def set(self, on: bool, at_s: float) -> None:
        if on and not self.is_open:
            self.add(at_s)
        elif self.is_open and not on:
            self._spans[-1].end_s = at_s

    def at(self, at_s: float) -> Span | None:
        return next((span for span in self._spans if span.start_s <= at_s <= span.end_s), None)

    def touch(self, start_s: float, end_s: float) -> bool:
        return any(span.start_s <= end_s and start_s <= span.end_s for span in self._spans)


class Decision(NamedTuple):
    result: Result  # as it was heard, or turned into a refusal
    fired: Result | None = None  # what to carry out, under the name of its table in the profile
    cues: tuple[Cue, ...] = ()
    confirmed: bool = False  # `fired` was said earlier, and `result` confirms it


class _Pending(NamedTuple):
    result: Result
    word: str
    until_s: float


class Gate:
    def __init__(self, profile: Profile) -> None:
        self.mode = profile.mode
        self.awake = profile.wake is None
        self.push_to_talk = False  # Whether only speech during `pressed` counts.
        self.pressed = Spans()
        self.sounds = Spans()  # of its own, during which nothing counts
        self.tones = Spans()  # its own too, but a command may be spoken over them
        self._muted = Spans()
        self._waking = Spans()
        self._awake_until_s = math.inf
        self._pending: _Pending | None = None
        self._profile = profile
        self._main = {also: name for name, command in profile.commands.items() for also in command.also}
        self._in_a_mode = {name for names in profile.modes.values() for name in names}
        confirms = [command.confirm for command in profile.commands.values() if command.confirm]
        self._confirming = {self._named(confirm.command) for confirm in confirms}
        self._wake_word = profile.wake and self._named(profile.wake.command)
        self._sleep_word = profile.wake and self._named(profile.wake.sleep)

    @property
    def muted(self) -> bool:
        return self._muted.is_open

    @property
    def commands(self) -> list[str]:
        """Those that can be fired."""
        return [
            name for name in self._profile.known if name not in self._main and not self._only_steers(name)
        ]

    @property
    def wake_words(self) -> tuple[str, ...]:
        return (self._wake_word, *self._table(self._wake_word).also) if self._wake_word else ()

    def mute(self, on: bool, at_s: float) -> None:
        self._muted.set(on, at_s)
        if on:
            self._pending = None

    def switch(self, mode: str) -> None:
        if mode != self.mode:
            self.mode, self._pending = mode, None

    def wake(self, at_s: float) -> tuple[Cue, ...]:
        if (wake := self._profile.wake) is None:
            return ()
        self.awake, self._awake_until_s = True, at_s + (wake.for_s or math.inf)
        self._waking.add(at_s, self._awake_until_s)
        return ("wake",)

    def sleep(self) -> tuple[Cue, ...]:
        if self._profile.wake is None:
            return ()
        was_awake, self.awake, self._waking, self._pending = self.awake, False, Spans(), None
        return ("sleep",) if was_awake else ()

    def tick(self, at_s: float) -> tuple[Cue, ...]:
        """Notice that the wake word's time is over. Speech that began within it still counts."""
        if self.awake and at_s > self._awake_until_s:
            self.awake = False
            return ("sleep",)
        return ()

    def hear(self, result: Result, now_s: float) -> Decision:
        """`now_s` is the Unix time, by the clock that stamped the result."""
        if result.start_s is None or result.end_s is None:
            self._pending = None  # Audio was lost, and it may have held a change of mind.
            return Decision(replace(result, command=None))
        start_s, end_s = result.start_s, result.end_s
        result = expiry.unless_expired(result, now_s)
        name = self._named(result.command or result.best)
        if reason := self._unheard(start_s, end_s):
            return Decision(_refused(result, reason))
        pending = self._pending
        if result.command is not None or (result.say_again and pending and name != pending.word):
            self._pending = (
                None  # Even a misheard correction must not leave the first version to be confirmed.
            )
        if not self.is_awake_for(name, start_s):
            return Decision(_refused(result, "asleep"))
        if result.command is None or name is None:
            asks = result.say_again and not self.tones.touch(
                start_s, end_s
            )  # A buzz must not ask for another.
            return Decision(result, cues=("say_again",) if asks else ())
        if pending and name == pending.word and start_s <= pending.until_s:
            if self.is_awake_for(pending.result.command, start_s):
                # The deadline is that of the confirmation, which is what was just said.
                fired = replace(pending.result, heard_at=result.heard_at, expires_at=result.expires_at)
                return self._fire(result, fired, confirmed=True)
            return Decision(_refused(result, "asleep"))
        return self._obey(result, name, end_s)

    def _obey(self, result: Result, name: str, end_s: float) -> Decision:
        if name in self._in_a_mode and name not in self._profile.modes[self.mode or ""]:
            return Decision(_refused(result, "out_of_mode"), cues=("refusal",))
        if confirm := self._table(name).confirm:
            word = self._main.get(confirm.command, confirm.command)
            self._pending = _Pending(replace(result, command=name), word, end_s + confirm.within_s)
            return Decision(_refused(result, "unconfirmed"), cues=("confirm",))
        if name not in (self._wake_word, self._sleep_word) and self._only_steers(name):
            return Decision(_refused(result, "nothing_to_confirm"), cues=("refusal",))
        return self._fire(result, replace(result, command=name))

    def _fire(self, result: Result, fired: Result, *, confirmed: bool = False) -> Decision:
        name = fired.command
        cues: tuple[Cue, ...] = ("command",)
        if mode := self._table(name).switch_to:
            self.switch(mode)
        if name == self._wake_word:
            cues = self.wake(result.end_s or 0.0)
        elif name == self._sleep_word:
            cues = self.sleep()
        return Decision(result, None if self._only_steers(name) else fired, cues, confirmed)

    def _unheard(self, start_s: float, end_s: float) -> Refusal | None:
        if self.muted or self._muted.touch(start_s, end_s):
            return "while_muted"
        if self.sounds.touch(start_s, end_s):
            return "own_sound"
        middle_s = (start_s + end_s) / 2  # People press a little late, and let go a little early.
        if self.push_to_talk and not self.pressed.touch(middle_s, middle_s):
            return "not_pressed"
        return None

    def is_awake_for(self, name: str | None, at_s: float) -> bool:
        name = self._named(name)
        if self._profile.wake is None or name == self._wake_word or self._table(name).while_asleep:
            return True
        return self._waking.touch(at_s, at_s)

    def _only_steers(self, name: str | None) -> bool:
        """Whether it wakes, sends to sleep or confirms, and is no command besides."""
        table = self._table(name)
        steers = name in (self._wake_word, self._sleep_word, *self._confirming)
        return steers and not (table.kinds or table.then or table.switch_to or table.cancel)

    def _named(self, name: str | None) -> str | None:
        return self._main.get(name or "", name)

    def _table(self, name: str | None) -> Command:
        return self._profile.commands.get(name or "", Command())


def _refused(result: Result, reason: Refusal) -> Result:
    """What was rejected already keeps its own reason, but nobody is asked to say it again."""
    return replace(result, command=None, reason=result.reason or reason, say_again=False)
