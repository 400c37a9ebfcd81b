"""`sayagain recognize` and `sayagain listen`."""

import os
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
_OUTLET_VARIABLES = ("SAYAGAIN_MQTT_URL", "SAYAGAIN_WEBHOOK_URL")


def recognize(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Audio files, or - for standard input.")
    ],
    vocab: options.Vocab,
    as_json: options.Json = False,
    voters: options.Voters = None,
    noise_channel: options.NoiseChannel = None,
    act: Annotated[bool, typer.Option("--act", help="Let the workers' outlets send the commands.")] = False,
) -> None:
    """Name the command in each file."""
    from msgspec.structs import replace

    from sayagain.audio.files import printable
    from sayagain.limits import MAX_AUDIO_BYTES
    from sayagain.result import ADVICE

    sources = (sys.stdin.buffer.read(MAX_AUDIO_BYTES + 1) if file == "-" else file for file in files)
    backend = ready_backend(vocab)
    _check_outlets(backend, asked=act, acts=act)
    results = backend.recognize_all(
        vocab, sources, voters=options.voter_list(voters), noise_channel=noise_channel, private=not act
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
    rate: options.Rate = None,
    channels: options.Channels = None,
    noise_channel: options.NoiseChannel = None,
    device: options.Device = None,
    name: options.StreamName = None,
    act: Annotated[
        bool | None,
        typer.Option(
            "--act/--no-act",
            help="Let the workers' outlets send the commands. By default only the microphone's are sent.",
        ),
    ] = None,
) -> None:
    """Name each command as it is spoken. With no FILE, listen to the microphone."""
    from msgspec.structs import replace

    from sayagain.audio.files import printable
    from sayagain.result import ADVICE, Failure, Result

    shown, acts = None if file is None else printable(file), file is None if act is None else act
    warned_s: dict[str, float] = {}
    try:
        backend, asked = ready_backend(vocab), options.voter_list(voters)
        _check_outlets(backend, asked=bool(act), acts=acts)
        with open_input(file, device, rate, channels, noise_channel) as (chunks, pcm, live):
            results = backend.listen(vocab, chunks, pcm, voters=asked, live=live, name=name, private=not acts)
            for result in results:
                at_s = result.emitted_s or 0.0
                print_result(replace(result, file=shown), f"{result.start_s or at_s:8.2f} s", as_json=as_json)
                for warning in result.warnings:
                    if at_s >= warned_s.get(warning, -_REPEAT_WARNING_S) + _REPEAT_WARNING_S:
                        warned_s[warning] = at_s
                        note(f"sayagain: {ADVICE[warning]}")
    except SayagainError as error:
        failure = Result(file=shown, vocab=printable(vocab), error=Failure(error.code, error.message))
        print_result(failure, "", as_json=as_json)
        raise typer.Exit(1) from error
    except KeyboardInterrupt:
        if file is not None:  # A microphone has no other end.
            raise


def _check_outlets(backend: Backend, *, asked: bool, acts: bool) -> None:
    """Say so if the user has reason to think that commands will be sent, and they will not."""
    status = getattr(backend, "status", None)
    if status is None and asked:
        raise typer.BadParameter(
            "only the workers have outlets: set SAYAGAIN_REDIS_URL, or use `sayagain run`", param_hint="--act"
        )
    if not (unused := " and ".join(name for name in _OUTLET_VARIABLES if os.environ.get(name))):
        return
    warning = f"sayagain: {unused} will not be used"
    if status is None:
        note(f"{warning} without the workers: start `sayagain up` and set SAYAGAIN_REDIS_URL.")
    elif not acts:
        note(f"{warning}: add --act to send these commands.")
    else:
        with suppress(SayagainError):  # Each result will carry the error.
            if "outlets" not in status().stages:
                note(f"{warning}: no outlet is running. Set it where `sayagain up` starts.")


def ready_backend(vocab: str) -> Backend:
    """A model that has to be rebuilt is rebuilt now, where its progress can be shown."""
    backend = sayagain.connect()
    if load := getattr(backend, "engine", None):
        with show_progress() as progress, suppress(SayagainError):  # Each result will carry the error.
            load(vocab, progress)
    return backend


@contextmanager
def open_input(
    file: str | None, device: str | None, rate_hz: int | None, channels: int | None, noise_channel: int | None
) -> Iterator[tuple[Iterator[bytes], PcmFormat, bool]]:
    """The chunks, their format, and whether they are live. A pipe may be, so its commands can expire."""
    from sayagain.audio.files import open_file, printable
    from sayagain.audio.stream import open_stream, pcm_format, raw_chunks

    with ExitStack() as stack:
        if file is None:
            chunks, pcm = stack.enter_context(
                sayagain.open_microphone(
                    device, rate_hz=rate_hz, channels=channels, noise_channel=noise_channel, reconnect=True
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
