"""What a profile may say. docs/acting.md explains each key."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec

from sayagain import limits

Seconds = Annotated[float, msgspec.Meta(gt=0, le=86_400)]
Text = Annotated[str, msgspec.Meta(min_length=1)]
Tone = Literal["rising", "falling", "tick", "buzz"]

Kind = Literal["release", "hold", "key", "type", "publish", "url", "run", "tone", "sound", "wait_s"]
KINDS: tuple[Kind, ...] = get_args(Kind)
"""Each kind of action, in the order in which those of one table are done: the quick ones first."""

Cue = Literal["wake", "sleep", "command", "confirm", "say_again", "refusal", "failure"]
"""The events that a profile can give feedback on."""


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Step(_Table, frozen=True):
    release: Text | None = None
    hold: Text | None = None
    key: Text | None = None
    type: Text | None = None
    publish: Text | None = None
    url: Text | None = None
    run: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] | None = None
    tone: Tone | None = None
    sound: Text | None = None
    wait_s: Seconds | None = None

    hold_s: Seconds = 0.05  # Games look at the keyboard once a frame, and miss a shorter press.
    payload: str | dict[str, Any] | None = None
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    headers: dict[str, str] = {}
    timeout_s: Seconds | None = None
    mute: bool | None = None

    @property
    def kinds(self) -> list[Kind]:
        return [kind for kind in KINDS if getattr(self, kind) is not None]


OPTIONS: dict[str, tuple[Kind, ...]] = {
    "hold_s": ("key",),
    "payload": ("publish", "url"),
    "method": ("url",),
    "headers": ("url",),
    "timeout_s": ("run",),
    "mute": ("run", "tone", "sound"),
}
"""The kinds of action that each option belongs to."""


class Sequence(Step, frozen=True):
    then: tuple[Step, ...] = ()

    @property
    def steps(self) -> tuple[Step, ...]:
        return (self, *self.then)


class Confirm(_Table, frozen=True):
    command: str
    within_s: Seconds = 5.0


class Command(Sequence, frozen=True):
    also: tuple[str, ...] = ()
    confirm: Confirm | None = None
    switch_to: str | None = None
    while_asleep: bool = False
    cancel: bool = False
    defaults: dict[str, str] = {}


class Wake(_Table, frozen=True):
    command: str
    for_s: Seconds | None = None
    sleep: str | None = None


class PushToTalk(_Table, frozen=True):
    key: Text | None = None
    button: Annotated[int, msgspec.Meta(ge=1)] | None = None
    joystick: Text | None = None


class Mqtt(_Table, frozen=True):
    url: str
    publish_commands: bool = False
    discovery: str = "homeassistant"
    control: Text | None = None


class Written(_Table, frozen=True):
    """The file's top level."""

    vocab: str
    name: str | None = None
    device: str | None = None
    noise_channel: Annotated[int, msgspec.Meta(ge=0, lt=limits.MAX_CHANNELS)] | None = None
    wake: Wake | None = None
    push_to_talk: PushToTalk | None = None
    mode: str | None = None
    modes: dict[str, tuple[str, ...]] = {}
    mqtt: Mqtt | None = None
    commands: dict[str, Command] = {}
    on: dict[Cue, Sequence] = {}


class Profile(Written, frozen=True, kw_only=True):
    """A profile that was checked against its vocabulary."""

    path: Path
    known: tuple[str, ...] = ()  # the vocabulary's commands
    warnings: tuple[str, ...] = ()

    @property
    def steps(self) -> list[Step]:
        return [step for each in (*self.commands.values(), *self.on.values()) for step in each.steps]

    @property
    def uses_keyboard(self) -> bool:
        pressed = any(step.key or step.hold or step.release or step.type for step in self.steps)
        return pressed or bool(self.push_to_talk and self.push_to_talk.key)
