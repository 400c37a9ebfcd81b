"""`sayagain run` and `sayagain tell`."""

import signal
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sayagain
from sayagain_services.cli import options
from sayagain_services.cli.hear import open_input, ready_backend
from sayagain_services.cli.output import note, plain, print_json, print_result

if TYPE_CHECKING:
    from sayagain.acting.profile import Profile
    from sayagain.acting.runner import Outcome

ProfileFile = Annotated[Path, typer.Argument(metavar="PROFILE.toml", help="The profile.")]


def register(app: typer.Typer) -> None:
    app.command()(run)
    app.command()(tell)


def run(
    path: ProfileFile,
    file: Annotated[
        str | None, typer.Argument(metavar="[FILE|-]", help="An audio file, or - for standard input.")
    ] = None,
    act: Annotated[
        bool | None,
        typer.Option("--act/--no-act", help="Carry the actions out. By default only the microphone's are."),
    ] = None,
    as_json: options.Json = False,
    device: options.Device = None,
    rate: options.Rate = None,
    channels: options.Channels = None,
) -> None:
    """Listen, and do what a profile says. With a FILE, only show what would be done."""
    from msgspec.structs import replace

    from sayagain.acting.runner import Runner
    from sayagain.audio.files import printable

    profile, acts = checked_profile(path), file is None if act is None else act
    backend = ready_backend(profile.vocab)
    for number in signal.Signals:  # However it is ended, held keys must be let go.
        if number.name in ("SIGTERM", "SIGHUP", "SIGBREAK") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    source = open_input(file, device or profile.device, rate, channels, profile.noise_channel)
    runner = Runner(profile, backend, act=acts, report=lambda problem: note(f"sayagain: {problem}"))
    try:
        with source as (chunks, pcm, live), runner:
            for outcome in runner.listen(chunks, pcm, live=live):
                named = replace(outcome.result, file=file and printable(file))
                _show(outcome._replace(result=named), as_json=as_json)
    except KeyboardInterrupt:
        if file is not None:  # A microphone has no other end.
            raise


def tell(
    path: ProfileFile,
    request: Annotated[
        list[str], typer.Argument(metavar="REQUEST", help="mute, unmute, wake, sleep, mode NAME or status.")
    ],
) -> None:
    """Steer a profile that is running, and print its state as JSON."""
    import msgspec

    from sayagain.acting import control

    print_json(msgspec.json.encode(control.tell(path, " ".join(request))))


def checked_profile(path: Path) -> Profile:
    from sayagain.acting.checks import load_profile

    profile = load_profile(path, sayagain.connect())
    for warning in profile.warnings:
        note(f"sayagain: {warning}")
    return profile


def _show(outcome: Outcome, *, as_json: bool) -> None:
    from sayagain.result import ADVICE

    result = outcome.result
    if as_json:
        print_json(outcome.to_json())
    else:
        print_result(result, f"{result.start_s or result.emitted_s or 0:8.2f} s", as_json=False)
        lines = [f'confirms "{outcome.confirms}"'] if outcome.confirms else []
        lines += [f"{'' if outcome.acted else 'would '}{_describe(action)}" for action in outcome.actions]
        for line in lines:
            print(plain(f"{'':12}{line}"), flush=True)
    if "muted" in result.warnings:
        note(f"sayagain: {ADVICE['muted']}")


def _describe(action: Mapping[str, Any]) -> str:
    import msgspec

    verbs = {
        "key": "press",
        "url": "call",
        "tone": "play",
        "sound": "play",
        "wait_s": "wait",
        "payload": "with",
    }
    return " ".join(
        f"{verbs.get(key, key)} {msgspec.json.encode(value).decode()}" for key, value in action.items()
    )
