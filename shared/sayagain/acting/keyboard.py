"""Pressing keys, and watching the push-to-talk key. pynput is loaded late: on Linux it needs a display."""

import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from sayagain.acting.document import nearest
from sayagain.errors import SayagainError

KEYS = (
    *(f"{key}{side}" for key in ("ctrl", "shift", "alt", "cmd") for side in ("", "_l", "_r")),
    *("alt_gr", "space", "enter", "tab", "esc", "backspace", "delete", "insert", "menu", "pause"),
    *("up", "down", "left", "right", "home", "end", "page_up", "page_down"),
    *("caps_lock", "num_lock", "scroll_lock", "print_screen"),
    *(
        f"media_{key}"
        for key in ("play_pause", "next", "previous", "volume_up", "volume_down", "volume_mute")
    ),
    *(f"f{number}" for number in range(1, 21)),
    *(f"num_{number}" for number in range(10)),
)

_TYPING_S = 0.02  # for which each typed key is down, and then up
# The codes of the number pad's digits. X11's are keysyms.
_NUMBER_PAD = {"win32": range(0x60, 0x6A), "darwin": (82, 83, 84, 85, 86, 87, 88, 89, 91, 92)}.get(
    sys.platform, range(0xFFB0, 0xFFBA)
)


def parse_chord(chord: str) -> tuple[str, ...]:
    """The keys of a combination such as "ctrl+e" or "ctrl++", in the order in which they go down."""
    keys = tuple(key.strip().lower() for key in re.split(r"\+(?=.)", chord.strip()))
    for key in keys:
        if key not in KEYS and not (len(key) == 1 and key.isprintable()):
            raise SayagainError("bad_profile", f'there is no key "{key}": {nearest(key, KEYS)}')
    return keys


def _pynput() -> Any:
    try:
        from pynput import keyboard
    except ImportError as error:
        raise SayagainError(
            "no_keyboard", "keys need a desktop: on Linux, an X11 display that DISPLAY names"
        ) from error
    return keyboard


def _code(name: str) -> Any:
    keyboard = _pynput()
    if name[:-1] == "num_":
        return keyboard.KeyCode.from_vk(_NUMBER_PAD[int(name[-1])])
    if len(name) > 1:
        if name not in keyboard.Key.__members__:
            raise SayagainError("no_keyboard", f'this system has no key "{name}"')
        return keyboard.Key[name]
    # On X11, pynput sends a character to the window as a synthetic event, which games ignore.
    is_x11 = sys.platform not in ("win32", "darwin")
    return keyboard.KeyCode.from_vk(ord(name)) if is_x11 and ord(name) < 256 else name


class Keyboard:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self._held: dict[str, None] = {}  # in the order in which they went down
        self._lock = threading.RLock()

    @cached_property
    def controller(self) -> Any:
        return _pynput().Controller()

    def hold(self, chord: str) -> None:
        with self._lock:
            for name in parse_chord(chord):
                self.controller.press(_code(name))
                self._held[name] = None

    def release(self, chord: str | None = None) -> None:
        """With no chord, every key that is held."""
        with self._lock:
            for name in reversed(parse_chord(chord) if chord else list(self._held)):
                if name in self._held:
                    del self._held[name]
                    self.controller.release(_code(name))

    def tap(self, chord: str, hold_s: float, cancelled: threading.Event) -> None:
        with self._lock:  # During a short press, no other command's keys may join the combination.
            own = [name for name in parse_chord(chord) if name not in self._held or name not in KEYS]
            self.hold(chord)
            time.sleep(min(hold_s, 0.1))
        cancelled.wait(hold_s - 0.1)
        for name in reversed(own):
            self.release(name)

    def type(self, text: str, cancelled: threading.Event) -> None:
        for character in text:
            if cancelled.is_set():
                return
            if re.fullmatch("[a-z0-9]", character):
                self.tap(character, _TYPING_S, cancelled)
            else:
                with self._lock:
                    self.controller.type(character)
            time.sleep(_TYPING_S)


@contextmanager
def watching_key(name: str, on_change: Callable[[bool], None]) -> Iterator[None]:
    """Tell when a key goes down and up, whichever window has the focus."""
    keyboard, (name,) = _pynput(), parse_chord(name)
    names = [name, f"{name}_l", f"{name}_r"] if f"{name}_l" in KEYS else [name]
    codes = [_code(each) for each in names]

    def watch(is_down: bool) -> Callable[[Any], None]:
        def on_key(key: Any) -> None:
            if key in codes or (getattr(key, "char", None) or "").lower() == name:
                on_change(is_down)

        return on_key

    with keyboard.Listener(on_press=watch(True), on_release=watch(False)):
        yield
