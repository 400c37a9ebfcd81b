"""Watching a joystick's push-to-talk button, through SDL."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sayagain.errors import SayagainError

_POLL_S = 0.02

_SDL_SETTINGS = {
    "SDL_VIDEODRIVER": "dummy",  # No window, and no display needed.
    "SDL_JOYSTICK_ALLOW_BACKGROUND_EVENTS": "1",  # The simulator has the focus.
    "SDL_NO_SIGNAL_HANDLERS": "1",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}


@contextmanager
def watching_button(
    button: int, joystick: str | None, on_change: Callable[[bool], None], report: Callable[[str], None]
) -> Iterator[None]:
    """`button` counts from 1, on any joystick whose name holds `joystick`. They may come and go."""
    before = dict(os.environ)
    os.environ.update(_SDL_SETTINGS)
    try:
        import pygame

        pygame.display.init()
        pygame.joystick.init()
    except ImportError as error:
        raise SayagainError(
            "no_joystick", "a joystick needs pygame-ce: install sayagain with its extra `joystick`"
        ) from error
    finally:
        # A game that the profile starts would inherit this, and show no window.
        del os.environ["SDL_VIDEODRIVER"]
        os.environ.update(before)

    def plugged_in() -> list[pygame.joystick.JoystickType]:
        sticks = [pygame.joystick.Joystick(number) for number in range(pygame.joystick.get_count())]
        named = [stick for stick in sticks if (joystick or "").casefold() in stick.get_name().casefold()]
        if not (found := [stick for stick in named if stick.get_numbuttons() >= button]):
            names = "; ".join(f"{stick.get_name()} ({stick.get_numbuttons()} buttons)" for stick in sticks)
            report(f"waiting for the push-to-talk joystick. Plugged in: {names or 'none'}")
        return found

    def poll() -> None:
        sticks, was_down = plugged_in(), False
        while not stopping.wait(_POLL_S):
            if any(
                each.type in (pygame.JOYDEVICEADDED, pygame.JOYDEVICEREMOVED) for each in pygame.event.get()
            ):
                sticks = plugged_in()
            if (is_down := any(stick.get_button(button - 1) for stick in sticks)) != was_down:
                on_change(was_down := is_down)

    stopping, thread = threading.Event(), threading.Thread(target=poll, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
        pygame.quit()
