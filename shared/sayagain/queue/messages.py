"""What travels through Redis: text fields from clients, and typed msgpack between the stages."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any

import msgspec

from sayagain.errors import SayagainError
from sayagain.queue.packing import pack_array, unpack_array
from sayagain.recognizing import voter_list
from sayagain.result import Failure, Result
from sayagain.settings import Voter

FORMAT = 2
"""Of every message between stages. A worker moves one of another format to the dead letters."""

MAX_FIELD_BYTES = 4_096  # of any field but the audio
MAX_AGE_S = 10**9
MAX_REQUEST_BYTES = 256 << 20  # of takes or an archive, which Redis holds whole on the way


class Options(msgspec.Struct, frozen=True, kw_only=True):
    """The fields that a client may put beside its audio."""

    vocab: str
    id: str | None = None
    file: str | None = None
    stream: str | None = None  # what the user calls the source
    voters: str | None = None  # separated by commas
    noise_channel: int | None = None
    live: bool | None = None
    private: bool = False
    reply: str = ""
    age_s: Annotated[float, msgspec.Meta(ge=0, le=MAX_AGE_S)] = 0.0  # since the audio was heard
    # Of live streams only:
    rate: int | None = None
    channels: int = 1
    offset: Annotated[int, msgspec.Meta(ge=0, le=10**15)] = 0  # bytes of PCM before this chunk

    @property
    def voter_names(self) -> list[str] | None:
        return voter_list(self.voters)

    def fields(self) -> tuple[str | float, ...]:
        """Names and values in turn, as XADD takes them."""
        defaults = msgspec.structs.asdict(Options(vocab=""))
        return tuple(
            item
            for name, value in msgspec.structs.asdict(self).items()
            if value != defaults[name] or name == "vocab"
            for item in (name, int(value) if isinstance(value, bool) else value)
        )


_OPTION_NAMES = {name.encode(): name for name in Options.__struct_fields__}


def parse_options(fields: Mapping[bytes, bytes]) -> Options:
    given = {name: fields[key] for key, name in _OPTION_NAMES.items() if key in fields}
    try:
        if long := [name for name, value in given.items() if len(value) > MAX_FIELD_BYTES]:
            raise ValueError(f"`{long[0]}` is longer than {MAX_FIELD_BYTES} bytes")
        return msgspec.convert({name: value.decode() for name, value in given.items()}, Options, strict=False)
    except ValueError as error:
        raise SayagainError("bad_entry", f"the queue entry is malformed: {error}") from error


class Ticket(msgspec.Struct, frozen=True, kw_only=True):
    """Goes with one utterance from stage to stage, and pins the model that judges it."""

    format: int = FORMAT
    id: str
    vocab: str | None = None
    model: str = ""  # a reference in keys.MANIFESTS
    voters: tuple[Voter, ...] = ()
    heard_at: float = 0.0  # on Redis's clock, as is the next
    expires_at: float | None = None
    live: bool = False  # It is rejected once it has expired. A file keeps its command, but no longer acts.
    file: str | None = None
    stream: str | None = None
    reply: str = ""
    private: bool = False

    def label(self, result: Result) -> Result:
        times = {} if self.expires_at is None else {"heard_at": self.heard_at, "expires_at": self.expires_at}
        return msgspec.structs.replace(result, id=self.id, file=self.file, stream=self.stream, **times)

    def failure(self, error: SayagainError) -> Result:
        return self.label(Result(vocab=self.vocab, error=Failure(error.code, error.message)))


def claimed_ticket(entry_id: bytes, fields: Mapping[bytes, bytes]) -> Ticket:
    """Enough of a ticket to answer a client's entry with an error, however malformed the entry is."""
    text = {
        name: fields[key][:MAX_FIELD_BYTES].decode(errors="replace")
        for key, name in _OPTION_NAMES.items()
        if key in fields
    }
    return Ticket(
        id=text.get("id", entry_id.decode()),
        vocab=text.get("vocab"),
        file=text.get("file"),
        stream=text.get("stream"),
        reply=text.get("reply", ""),
        private=text.get("private", "").lower() in ("1", "true"),
    )


pack = msgspec.msgpack.Encoder(enc_hook=pack_array).encode


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, ext_hook=unpack_array)


def unpack[T](data: bytes, kind: type[T]) -> T:
    try:
        message: T = _decoder(kind).decode(data)  # type: ignore[arg-type]
    except (ValueError, TypeError, IndexError) as error:
        raise SayagainError("bad_entry", f"the queue entry is malformed: {error}") from error
    return message
