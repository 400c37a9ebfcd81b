"""A profile at work on one stream of audio."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import msgspec

from sayagain import expiry
from sayagain.acting import breath, control
from sayagain.acting.actor import Actor
from sayagain.acting.control import State
from sayagain.acting.document import nearest
from sayagain.acting.gate import Decision, Gate
from sayagain.acting.joystick import watching_button
from sayagain.acting.keyboard import watching_key
from sayagain.acting.plan import Action, plan
from sayagain.acting.profile import Command, Cue, Profile, Step
from sayagain.audio.clock import AudioClock
from sayagain.audio.signal import PcmFormat
from sayagain.delivery.outlet import Refused
from sayagain.errors import SayagainError
from sayagain.recognizing import Recognizing
from sayagain.result import Result

if TYPE_CHECKING:
    from paho.mqtt.client import MQTTMessage

TAIL_S = 0.15  # After a sound or a released button: the room's echo, and the devices' own delay.
CUT_S = 0.06  # Speech that begins this soon after a forced end is the rest of what was cut.
REQUESTS = ("mute", "unmute", "wake", "sleep", "mode", "status")

_LIVE_TAPE_S = 20
_RECORDING_TAPE_S = 600  # The workers read a recording far ahead of its results.

_log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    """What came of one utterance."""

    result: Result
    actions: list[dict[str, Any]]  # that were started or, if nothing is `acted` on, would have been
    acted: bool
    mode: str | None  # afterwards
    confirms: str | None = None

    def to_json(self) -> bytes:
        own = {name: value for name, value in self._asdict().items() if name != "result"}
        return msgspec.json.encode(msgspec.json.decode(self.result.to_json()) | own)


class Runner:
    """Use it in a `with` block, for one call of `listen`. Any thread may call `tell`.

    Without `act` it only says what it would do. `report` is told of each action that fails or is slow.
    """

    def __init__(
        self,
        profile: Profile,
        backend: Recognizing,
        *,
        act: bool = False,
        report: Callable[[str], None] = _log.warning,
    ) -> None:
        self._profile, self._backend, self._act, self._report = profile, backend, act, report
        link = getattr(backend, "link", None)  # Results from the workers are stamped by Redis's clock.
        self._now_s: Callable[[], float] = link.now_s if link else time.time
        self._gate = Gate(profile)
        self._actor = Actor(profile, self._now_s, self._sounding, report)
        self._lock = threading.RLock()
        self._resources = ExitStack()
        self._live = False
        self._heard = (0.0, math.inf)  # how much of the stream has been read, and when its end was heard
        self._end_at_s = math.inf  # when to end the utterance by force

    def __enter__(self) -> Self:
        self._resources.callback(self._actor.close)
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def listen(self, chunks: Iterable[bytes], pcm: PcmFormat, *, live: bool = True) -> Iterator[Outcome]:
        """A recording, which is not `live`, counts as if push-to-talk were held throughout."""
        self._live = live
        self._open()
        profile = self._profile
        tape = breath.Tape(pcm, _LIVE_TAPE_S if live else _RECORDING_TAPE_S if profile.wake else 0)
        recognize = partial(
            self._backend.recognize, profile.vocab, noise_channel=pcm.noise_channel, private=True
        )
        # Private, or the outlets would pass on what the profile refuses.
        results = self._backend.listen(
            profile.vocab, self._feed(chunks, tape), pcm, live=live, name=profile.name, private=True
        )
        splitter = breath.Splitter(tape, self._gate.wake_words, recognize)
        for result in results:
            with self._lock:
                asleep = not self._gate.is_awake_for(result.command, result.start_s or 0.0)
                tone = self._gate.tones.at((result.start_s or 0.0) + CUT_S)
            if tone:
                result = splitter.after_tone(result, tone.end_s)
            yield from [self._hear(part) for part in splitter.split(result, asleep=asleep)]
        self._actor.finish()

    def tell(self, request: str) -> State:
        """`request` is one of REQUESTS, and "mode" is followed by a mode's name."""
        with self._lock:
            gate, at_s = self._gate, self._stream_s()
            match request.strip().partition(" ")[::2]:
                case "mute", "":
                    gate.mute(True, at_s)
                    self._actor.keyboard.release()  # The command that would let go of them cannot be heard.
                case "unmute", "":
                    gate.mute(False, self._end_utterance() if gate.muted else at_s)
                case "wake", "":
                    self._give(gate.wake(at_s))
                case "sleep", "":
                    self._give(gate.sleep())
                case "mode", mode if mode in self._profile.modes:
                    gate.switch(mode)
                case "mode", mode:
                    advice = nearest(mode, self._profile.modes)
                    raise SayagainError("bad_request", f'there is no mode "{mode}": {advice}')
                case "status", "":
                    pass
                case _:
                    advice = nearest(request[:100], REQUESTS)
                    raise SayagainError("bad_request", f'there is no request "{request[:100]}": {advice}')
            return State(gate.awake, gate.muted, gate.mode)

    def _open(self) -> None:
        profile, enter = self._profile, self._resources.enter_context
        if self._live and self._act:
            enter(control.serving(profile.path, self.tell))
        if self._live and (talk := profile.push_to_talk):
            self._gate.push_to_talk = True
            if talk.button:
                enter(watching_button(talk.button, talk.joystick, self._press, self._report))
            elif talk.key:
                enter(watching_key(talk.key, self._press))
        if self._act:
            self._actor.prepare()
        if self._live and self._act and (mqtt := profile.mqtt):
            from sayagain.delivery.discovery import announcing

            broker = self._actor.mqtt.broker
            if mqtt.control:
                enter(broker.subscribed(mqtt.control, self._on_message))
            if mqtt.publish_commands:
                announce = enter(announcing(broker, mqtt.discovery, f"{profile.vocab}/{profile.name}"))
                announce({profile.vocab: self._gate.commands})

    def _feed(self, chunks: Iterable[bytes], tape: breath.Tape) -> Iterator[bytes]:
        clock, n_bytes, second = AudioClock(), 0, 2 * tape.pcm.channels * tape.pcm.rate_hz
        for chunk in chunks:
            tape.add(chunk)
            n_bytes += len(chunk)
            with self._lock:
                self._heard = n_bytes / second, clock.heard_at(len(chunk) / second, time.monotonic())
                if self._live:
                    self._give(self._gate.tick(n_bytes / second))
                if is_due := n_bytes / second >= self._end_at_s:
                    self._end_at_s = math.inf
            yield from (chunk, b"") if is_due else (chunk,)

    def _stream_s(self) -> float:
        """The place in the stream of what is being said now, which the reader may not have reached."""
        read_s, heard_at = self._heard
        return read_s + max(0.0, time.monotonic() - heard_at)

    def _end_utterance(self) -> float:
        """Part what follows from what went before, and return the time from which speech is new."""
        self._end_at_s = self._stream_s() + TAIL_S
        return self._end_at_s + CUT_S

    def _press(self, is_down: bool) -> None:
        with self._lock:
            if is_down and not self._gate.pressed.is_open:
                self._end_at_s = math.inf  # A bouncing button must not cut a word.
            elif not is_down:
                self._end_utterance()
            self._gate.pressed.set(is_down, self._stream_s())

    @contextmanager
    def _sounding(self, mutes: bool) -> Iterator[None]:
        if not self._live:  # A recording cannot hear it.
            yield
            return
        with self._lock:
            span = (self._gate.sounds if mutes else self._gate.tones).add(self._stream_s())
        try:
            yield
        finally:
            with self._lock:
                span.end_s = self._end_utterance() if mutes else self._stream_s() + TAIL_S

    def _on_message(self, message: MQTTMessage) -> None:
        request = message.payload.decode(errors="replace")
        try:
            # A retained request may be days old, so only the one that is always safe counts.
            if not message.retain or request.strip() == "mute":
                self.tell(request)
        except SayagainError as error:
            self._report(f"on {message.topic}, {error}")

    def _hear(self, result: Result) -> Outcome:
        if not self._live:
            self._actor.await_turn()  # Its commands come faster than speech, and still keep their order.
            result = expiry.stamped(result, self._now_s(), expiry.FILE_DEADLINE_S)
        with self._lock:
            if not self._live:
                self._give(self._gate.tick(result.start_s or 0.0))
            if result.error:  # Audio was lost, perhaps with the command that lets go of a key.
                self._actor.keyboard.release()
            decision = self._gate.hear(result, self._now_s())
            actions = self._carry_out(decision) + self._give(decision.cues, decision.result)
            shown = [action.shown(secrets=not self._act) for action in actions]
            confirms = decision.fired.command if decision.fired and decision.confirmed else None
            return Outcome(decision.result, shown, self._act and bool(actions), self._gate.mode, confirms)

    def _carry_out(self, decision: Decision) -> list[Action]:
        if (fired := decision.fired) is None:
            return []
        name = fired.command or ""
        command = self._profile.commands.get(name, Command())
        if command.cancel:
            self._actor.cancel()
        try:
            actions = plan(command.steps, command.defaults | fired.slots)
        except Refused as error:
            self._failed(name, str(error))
            return []
        self._start(actions, fired, partial(self._failed, name), is_command=True)
        if self._profile.mqtt and self._profile.mqtt.publish_commands:
            # Apart from the command's own actions, which neither wait for the broker nor fail with it.
            published = [
                Action("publish", Step(publish=self._actor.mqtt.broker.topic(self._profile.vocab, name)))
            ]
            self._start(published, fired, partial(self._failed, name), is_command=not actions)
            actions = [*actions, *published]
        return actions

    def _give(self, cues: Sequence[Cue], result: Result | None = None) -> list[Action]:
        """Start the profile's feedback on these events."""
        if not cues:
            return []
        if "sleep" in cues:
            self._actor.keyboard.release()
        about = result or Result(vocab=self._profile.vocab, stream=self._profile.name)
        actions = plan(
            [step for cue in cues if cue in self._profile.on for step in self._profile.on[cue].steps], {}
        )
        fresh = expiry.stamped(about, self._now_s(), expiry.LIVE_DEADLINE_S)
        self._start(
            actions, fresh, lambda problem: self._report(f"on.{cues[0]}: {problem}"), is_command=False
        )
        return actions

    def _start(
        self,
        actions: Sequence[Action],
        result: Result,
        on_failure: Callable[[str], None],
        *,
        is_command: bool,
    ) -> None:
        if self._act and actions:
            self._actor.start(actions, result, on_failure, is_command=is_command)

    def _failed(self, command: str, problem: str) -> None:
        self._report(f'"{command}": {problem}')
        with self._lock:
            self._give(["failure"])
