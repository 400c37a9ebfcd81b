"""Where the gateway listens, and who may call it."""

import os
from dataclasses import dataclass, field
from urllib.parse import quote

from sayagain.errors import SayagainError
from sayagain.vocabulary.store import Store
from sayagain_services import own_files

DEFAULT_PORT = 8750
TOKEN_FILE = "token"

_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # A browser cannot open "every address".


@dataclass(frozen=True)
class Config:
    token: str = field(repr=False)
    host: str = "127.0.0.1"
    port: int = DEFAULT_PORT
    tls_cert: str | None = None
    tls_key: str | None = None

    def __post_init__(self) -> None:
        if not (self.token and self.token.isascii() and self.token.isprintable()):
            raise SayagainError(
                "bad_setting",
                f"the token travels in a header: use printable ASCII only in SAYAGAIN_TOKEN, and in the home "
                f'folder\'s file "{TOKEN_FILE}"',
            )
        if self.tls_key and not self.tls_cert:
            raise SayagainError("bad_setting", "SAYAGAIN_TLS_KEY is set: set SAYAGAIN_TLS_CERT too")

    @classmethod
    def from_env(cls) -> Config:
        """An empty variable counts as unset, which is how compose passes one that is.

        Loopback is open to every user of the machine, so there is always a token: the home folder's,
        unless SAYAGAIN_TOKEN gives one.
        """

        def setting(name: str) -> str | None:
            return os.environ.get(f"SAYAGAIN_{name}", "").strip() or None

        port = setting("PORT") or str(DEFAULT_PORT)
        if not port.isdecimal() or int(port) > 65_535:
            raise SayagainError("bad_setting", f"SAYAGAIN_PORT must be a port number, not {port!r}")
        token = setting("TOKEN") or own_files.secret(Store().path, TOKEN_FILE)
        return cls(token, setting("HOST") or cls.host, int(port), setting("TLS_CERT"), setting("TLS_KEY"))

    @property
    def url(self) -> str:
        host = _LOOPBACK_OF.get(self.host, self.host)
        return f"{'https' if self.tls_cert else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"


def console_link(url: str, token: str) -> str:
    """A browser keeps the fragment to itself, so the token reaches no log."""
    return f"{url}/#token={quote(token, safe='')}"
