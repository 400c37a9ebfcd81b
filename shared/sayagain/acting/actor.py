"""Carrying actions out. Each command has a thread of its own, so a slow or failing one delays no other."""

import secrets
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from sayagain import expiry
from sayagain.acting import plan
from sayagain.acting.keyboard import Keyboard
from sayagain.acting.plan import Action
from sayagain.acting.profile import Profile, Step
from sayagain.acting.tones import tone
from sayagain.audio import speaker
from sayagain.delivery.outlet import HEAD_START_S, Delivery, Expired, Refused, in_background
from sayagain.errors import SayagainError
from sayagain.result import Result

if TYPE_CHECKING:
    from sayagain.delivery.mqtt import Mqtt
    from sayagain.delivery.webhook import Http

SLOW_S = 5.0  # A program that runs for longer is reported, and left to run.
LINGER_S = 10.0  # How long actions may go on after the audio has ended, on top of their own waits.

_STANDARD_ERROR = 2  # A program's output goes there, since standard output carries the results.


class _Job(NamedTuple):
    done: Future[None]
    ahead_until: float
    due: float  # when it is no longer waited for, once the audio has ended


class Actor:
    """`sounding(mutes)` is entered while an action makes a sound, and `report` is told what is slow."""

    def __init__(
        self,
        profile: Profile,
        now_s: Callable[[], float],
        sounding: Callable[[bool], AbstractContextManager[object]],
        report: Callable[[str], None],
    ) -> None:
        self._profile, self._now_s, self._sounding, self._report = profile, now_s, sounding, report
        self.keyboard = Keyboard()
        self._jobs: list[_Job] = []
        self._last_command: _Job | None = None
        self._cancelled = threading.Event()

    @cached_property
    def mqtt(self) -> Mqtt:
        from sayagain.delivery.mqtt import Broker, Mqtt

        assert self._profile.mqtt is not None
        return Mqtt(Broker(self._profile.mqtt.url, '"url"'))

    @cached_property
    def _http(self) -> Http:
        from sayagain.delivery.webhook import Http

        return Http()

    def prepare(self) -> None:
        """Load and connect now, so that the first command is as quick as the rest."""
        kinds = {kind for step in self._profile.steps for kind in step.kinds}
        needs: list[tuple[object, str, Callable[[], object]]] = [
            (kinds & {"key", "hold", "release", "type"}, "the keyboard", lambda: self.keyboard.controller),
            (kinds & {"tone", "sound"}, "the loudspeaker", speaker.rate_hz),
            ("url" in kinds, "HTTP", lambda: self._http),
            (self._profile.mqtt, "the MQTT broker", lambda: self.mqtt.connect()),
        ]
        for needed, what, get_ready in needs:
            try:
                if needed:
                    get_ready()
            except (OSError, SayagainError) as error:
                self._report(f"cannot use {what} yet: {error}")

    def start(
        self,
        actions: Sequence[Action],
        result: Result,
        on_failure: Callable[[str], None],
        *,
        is_command: bool,
    ) -> None:
        """A command waits for the one before it during that one's head start. Feedback never waits."""
        earlier, cancelled = self._last_command if is_command else None, self._cancelled

        def work() -> None:
            _await_turn(earlier)
            delivery = Delivery(result, secrets.token_hex(8), self._now_s)
            for action in actions:
                if cancelled.is_set():
                    return
                try:
                    delivery.time_left_s()
                    self._do(action, delivery, cancelled)
                except (
                    Exception
                ) as error:  # Whatever a device's library raises, the next command must be heard.
                    known = isinstance(error, OSError | SayagainError | Expired | Refused)
                    return on_failure(f"{action.kind} failed: {error if known else repr(error)}")
                # A later action is due when the one before it ends.
                renewed = expiry.stamped(result, self._now_s(), expiry.LIVE_DEADLINE_S)
                delivery = Delivery(renewed, secrets.token_hex(8), self._now_s)

        waits_s = sum((step.wait_s or 0) + (step.timeout_s or 0) + step.hold_s for _, step in actions)
        now = time.monotonic()
        job = _Job(in_background(work), now + HEAD_START_S, now + waits_s + LINGER_S)
        self._jobs = [*(each for each in self._jobs if not each.done.done()), job]
        if is_command:
            self._last_command = job

    def await_turn(self) -> None:
        _await_turn(self._last_command)

    def cancel(self) -> None:
        """Drop the actions that have not begun, and let go of every key."""
        cancelled, self._cancelled, self._last_command = self._cancelled, threading.Event(), None
        cancelled.set()
        self.keyboard.release()

    def finish(self) -> None:
        """Wait for what was started, and for the feedback on it."""
        while jobs := [job for job in self._jobs if not job.done.done() and job.due > time.monotonic()]:
            wait([jobs[0].done], jobs[0].due - time.monotonic())

    def close(self) -> None:
        self.cancel()
        wait([job.done for job in self._jobs], HEAD_START_S)  # A sound or a key may be in mid-action.
        self.keyboard.release()
        for name in ("mqtt", "_http"):
            if sender := vars(self).get(name):
                sender.close()

    def _do(self, action: Action, delivery: Delivery, cancelled: threading.Event) -> None:
        kind, step = action
        value = getattr(step, kind)
        match kind:
            case "release":
                self.keyboard.release(value)
            case "hold":
                self.keyboard.hold(value)
            case "key":
                self.keyboard.tap(value, step.hold_s, cancelled)
            case "type":
                self.keyboard.type(value, cancelled)
            case "publish":
                self.mqtt.publish(delivery, value, _body(step, delivery))
            case "url":
                kind_of_body = (
                    "application/json" if plan.is_json(step.payload) else "text/plain; charset=utf-8"
                )
                headers = {"Content-Type": kind_of_body} | {k.title(): v for k, v in step.headers.items()}
                body = None if step.method == "GET" and step.payload is None else _body(step, delivery)
                self._http.request(delivery, step.method, value, body, headers)
            case "run":
                with self._sounding(True) if step.mute else nullcontext():
                    self._run(value, step.timeout_s)
            case "tone":
                with self._sounding(bool(step.mute)):
                    speaker.play(tone(value), cancelled)
            case "sound":
                from sayagain.audio.decode import decode

                samples = decode(self._profile.path.parent / value).samples
                with self._sounding(step.mute is not False):
                    speaker.play(samples, cancelled)
            case "wait_s":
                cancelled.wait(value)

    def _run(self, arguments: Sequence[str], timeout_s: float | None) -> None:
        name, folder = arguments[0], self._profile.path.parent
        process = subprocess.Popen(
            [plan.program(name, folder), *arguments[1:]],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=_STANDARD_ERROR,
        )
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout_s or SLOW_S)
        if process.returncode is None and timeout_s:
            process.kill()
            process.wait()
            raise Refused(f"{name} was stopped after {timeout_s:g} s")
        if process.returncode is None:
            self._report(f"{name} is still running after {SLOW_S:g} s")
        if process.wait():
            raise Refused(f"{name} exited with status {process.returncode}")


def _await_turn(earlier: _Job | None) -> None:
    if earlier:
        wait([earlier.done], max(0, earlier.ahead_until - time.monotonic()))


def _body(step: Step, delivery: Delivery) -> bytes:
    if step.payload is None:
        return delivery.body
    return step.payload.encode() if isinstance(step.payload, str) else msgspec.json.encode(step.payload)
