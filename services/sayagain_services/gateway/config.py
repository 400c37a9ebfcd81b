"""Where the gateway listens, and who may call it."""

import ipaddress
import os
from dataclasses import dataclass, field

from sayagain.errors import SayagainError

DEFAULT_PORT = 8750


def is_loopback(host: str) -> bool:
    """By the name alone. Any other name may resolve to this machine now and to another later."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Config:
    host: str = "127.0.0.1"
    port: int = DEFAULT_PORT
    token: str | None = field(default=None, repr=False)
    tls_cert: str | None = None
    tls_key: str | None = None

    def __post_init__(self) -> None:
        if not self.token and not is_loopback(self.host):
            raise SayagainError(
                "bad_setting",
                f"SAYAGAIN_HOST={self.host} lets other machines call the gateway: set SAYAGAIN_TOKEN too, "
                "for example to the output of `openssl rand -hex 16`",
            )
        if self.token and not (self.token.isascii() and self.token.isprintable()):
            raise SayagainError("bad_setting", "SAYAGAIN_TOKEN travels in a header: use printable ASCII only")
        if self.tls_key and not self.tls_cert:
            raise SayagainError("bad_setting", "SAYAGAIN_TLS_KEY is set: set SAYAGAIN_TLS_CERT too")

    @classmethod
    def from_env(cls) -> Config:
        """An empty variable counts as unset, which is how compose passes one that is."""

        def setting(name: str) -> str | None:
            return os.environ.get(f"SAYAGAIN_{name}", "").strip() or None

        port = setting("PORT") or str(DEFAULT_PORT)
        if not port.isdecimal() or int(port) > 65_535:
            raise SayagainError("bad_setting", f"SAYAGAIN_PORT must be a port number, not {port!r}")
        return cls(
            setting("HOST") or cls.host, int(port), setting("TOKEN"), setting("TLS_CERT"), setting("TLS_KEY")
        )

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls_cert else 'http'}://{host}:{self.port}"
