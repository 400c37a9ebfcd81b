"""What an operator may set in a worker's environment."""

import os
from typing import Annotated, Literal

import msgspec

from sayagain import expiry
from sayagain.errors import SayagainError

_Seconds = Annotated[float, msgspec.Meta(gt=0, le=86_400)]


class Config(msgspec.Struct, frozen=True, rename=lambda name: f"SAYAGAIN_{name.upper()}"):
    redis_url: str | None = None
    live_deadline_s: _Seconds = expiry.LIVE_DEADLINE_S
    file_deadline_s: _Seconds = expiry.FILE_DEADLINE_S
    # How long a file waits for a voter that has no working replica: time for a crashed one to restart.
    vote_deadline_s: _Seconds = 10.0
    # Utterances past capture at once. More keeps more replicas busy; fewer lets live audio through sooner.
    window: Annotated[int, msgspec.Meta(ge=1)] = 64
    metrics_host: str = "127.0.0.1"
    metrics_port: Annotated[int, msgspec.Meta(ge=0, le=65_535)] = 0  # 0: any free one
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    redis_memory_mb: Annotated[int, msgspec.Meta(ge=16)] = 1024  # Also assumed of a Redis with no limit.
    # How often the trainer clears answered audio out of Redis's append-only file. Set for our own Redis.
    rewrite_s: _Seconds | None = None

    @classmethod
    def from_env(cls) -> Config:
        """An empty variable counts as unset."""
        try:
            return msgspec.convert(
                {name: value for name, value in os.environ.items() if value}, cls, strict=False
            )
        except msgspec.ValidationError as error:
            raise SayagainError("bad_setting", f"a setting in the environment is wrong: {error}") from error

    @property
    def url(self) -> str:
        if self.redis_url is None:
            raise SayagainError("bad_setting", "set SAYAGAIN_REDIS_URL: `sayagain up` prints the one to use")
        return self.redis_url
