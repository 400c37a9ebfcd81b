"""`sayagain recognize` and `sayagain listen`."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer

import sayagain
from sayagain.errors import SayagainError
from sayagain_services.cli import options
from sayagain_services.cli.output import note, print_result, show_progress

if TYPE_CHECKING:
    from sayagain.audio.signal import PcmFormat
    from sayagain.backend import Backend

_REPEAT_WARNING_S = 60


def recognize(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Audio files, or - for standard input.")
    ],
    vocab: options.Vocab,
    as_json: options.Json = False,
    voters: options.Voters = None,
    noise_channel: options.NoiseChannel = None,
) -> None:
    """Name the command in each file."""
    from msgspec.structs import replace

    from sayagain.audio.files import printable
    from sayagain.limits import MAX_AUDIO_BYTES
    from sayagain.result import ADVICE

    sources = (sys.stdin.buffer.read(MAX_AUDIO_BYTES + 1) if file == "-" else file for file in files)
    results = _backend(vocab).recognize_all(
        vocab, sources, voters=options.voter_list(voters), noise_channel=noise_channel
    )
    failed = False
    for file, result in zip(map(printable, files), results, strict=True):
        print_result(replace(result, file=file), file, as_json=as_json)
        for warning in () if as_json else result.warnings:
            note(f"{file}: {ADVICE[warning]}")
        failed |= result.error is not None
    raise typer.Exit(int(failed))


def listen(
    vocab: options.Vocab,
    file: Annotated[
        str | None,
        typer.Argument(metavar="[FILE|-]", help="An audio file of any length, or - for standard input."),
    ] = None,
    as_json: options.Json = False,
    voters: options.Voters = None,
    rate: Annotated[
        int | None,
        typer.Option(metavar="HZ", help="The input is raw signed 16-bit little-endian PCM at this rate."),
    ] = None,
    channels: Annotated[
        int | None, typer.Option(metavar="N", help="Of raw PCM, or of the microphone.")
    ] = None,
    noise_channel: options.NoiseChannel = None,
    device: options.Device = None,
) -> None:
    """Name each command as it is spoken. With no FILE, listen to the microphone."""
    from msgspec.structs import replace

    from sayagain.audio.files import printable
    from sayagain.result import ADVICE, Failure, Result

    name = None if file is None else printable(file)
    warned_s: dict[str, float] = {}
    try:
        backend = _backend(vocab)
        with _open_input(file, device, rate, channels, noise_channel) as (chunks, pcm, live):
            for result in backend.listen(vocab, chunks, pcm, voters=options.voter_list(voters), live=live):
                at_s = result.emitted_s or 0.0
                print_result(replace(result, file=name), f"{result.start_s or at_s:8.2f} s", as_json=as_json)
                for warning in result.warnings:
                    if at_s >= warned_s.get(warning, -_REPEAT_WARNING_S) + _REPEAT_WARNING_S:
                        warned_s[warning] = at_s
                        note(f"sayagain: {ADVICE[warning]}")
    except SayagainError as error:
        failure = Result(file=name, vocab=printable(vocab), error=Failure(error.code, error.message))
        print_result(failure, "", as_json=as_json)
        raise typer.Exit(1) from error
    except KeyboardInterrupt:
        if file is not None:  # A microphone has no other end.
            raise


def _backend(vocab: str) -> Backend:
    """A model that has to be rebuilt is rebuilt now, where its progress can be shown."""
    backend = sayagain.connect()
    if load := getattr(backend, "engine", None):
        with show_progress() as progress, suppress(SayagainError):  # Each result will carry the error.
            load(vocab, progress)
    return backend


@contextmanager
def _open_input(
    file: str | None, device: str | None, rate_hz: int | None, channels: int | None, noise_channel: int | None
) -> Iterator[tuple[Iterator[bytes], PcmFormat, bool]]:
    """The chunks, their format, and whether they are live. A pipe may be, so its commands can expire."""
    from sayagain.audio.files import open_file, printable
    from sayagain.audio.stream import open_stream, pcm_format, raw_chunks

    with ExitStack() as stack:
        if file is None:
            chunks, pcm = stack.enter_context(
                sayagain.open_microphone(
                    device, rate_hz=rate_hz, channels=channels, noise_channel=noise_channel
                )
            )
            yield _announced(chunks), pcm, True
            return
        opened = sys.stdin.buffer if file == "-" else stack.enter_context(open_file(file))
        if rate_hz is not None:
            chunks, pcm = (
                raw_chunks(opened),
                pcm_format(rate_hz, 1 if channels is None else channels, noise_channel),
            )
        else:
            name = "standard input" if file == "-" else printable(file)
            chunks, pcm = stack.enter_context(open_stream(opened, name, noise_channel))
        yield chunks, pcm, not opened.seekable()


def _announced(chunks: Iterator[bytes]) -> Iterator[bytes]:
    note("Listening. Ctrl-C stops.")
    yield from chunks
