"""Offline voice commands that work in heavy noise.

    home = sayagain.Home()
    home.enroll("cockpit", sayagain.scan_folder("takes"))
    print(home.recognize("cockpit", "gear-down.wav").command)

Each name is imported when it is first used, so importing the package costs nothing.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sayagain.audio.microphone import open_microphone as open_microphone
    from sayagain.audio.signal import PcmFormat as PcmFormat
    from sayagain.audio.stream import open_stream as open_stream
    from sayagain.backend import Backend as Backend
    from sayagain.backend import NewTake as NewTake
    from sayagain.errors import SayagainError as SayagainError
    from sayagain.home import Home as Home
    from sayagain.result import Result as Result
    from sayagain.vocabulary.folder import scan_folder as scan_folder

_MODULES = {
    "Backend": "backend",
    "Home": "home",
    "NewTake": "backend",
    "PcmFormat": "audio.signal",
    "Result": "result",
    "SayagainError": "errors",
    "open_microphone": "audio.microphone",
    "open_stream": "audio.stream",
    "scan_folder": "vocabulary.folder",
}


def connect() -> Backend:
    """The workers on SAYAGAIN_REDIS_URL if that is set, and the home folder in process if not."""
    if url := os.environ.get("SAYAGAIN_REDIS_URL"):
        from sayagain.queue.client import Client

        return Client(url)
    from sayagain.home import Home

    return Home()


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_MODULES, "connect"])
