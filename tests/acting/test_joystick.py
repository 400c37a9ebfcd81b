"""Push-to-talk on one of SDL's virtual joysticks."""

import ctypes
import os
import queue

import psutil

from sayagain.acting.joystick import watching_button


def test_a_button_is_followed_and_an_unplugged_joystick_lets_go():
    changes, notes = queue.Queue(), queue.Queue()
    with watching_button(3, "virtual", changes.put, notes.put):
        assert "waiting for the push-to-talk joystick" in notes.get(timeout=30)
        assert "SDL_VIDEODRIVER" not in os.environ
        sdl = ctypes.CDLL(
            next(each.path for each in psutil.Process().memory_maps() if "libSDL2-" in each.path)
        )
        sdl.SDL_JoystickOpen.restype = ctypes.c_void_p
        number = sdl.SDL_JoystickAttachVirtual(0, 0, 4, 0)
        stick = ctypes.c_void_p(sdl.SDL_JoystickOpen(number))
        for is_down in (True, False, True):
            sdl.SDL_JoystickSetVirtualButton(stick, 2, is_down)
            assert changes.get(timeout=30) is is_down
        sdl.SDL_JoystickDetachVirtual(number)
        assert changes.get(timeout=30) is False
