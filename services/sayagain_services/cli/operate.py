"""Commands that run the workers and look after them."""

import os
import signal
import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from sayagain.errors import SayagainError
from sayagain_services.cli.output import note

if TYPE_CHECKING:
    from sayagain.queue.link import Link

dead = typer.Typer(help="Entries that a worker could not get through.", no_args_is_help=True)

_CONSOLE_FILE = "run/console"  # Where `up` is serving it, which is not the usual port if that was taken.

Names = Annotated[list[str], typer.Argument(metavar="ID...", help="Entries or result ids, or `all`.")]


def register(app: typer.Typer) -> None:
    for command in (up, token, worker, status, health):
        app.command()(command)
    app.add_typer(dead, name="dead")


def up() -> None:
    """Run every service on this machine, until Ctrl-C."""
    import dataclasses

    from sayagain.vocabulary.store import Store
    from sayagain_services import logs, own_files
    from sayagain_services.config import Config
    from sayagain_services.gateway.config import Config as GatewayConfig
    from sayagain_services.gateway.config import console_link
    from sayagain_services.ports import claimed_port, is_listening
    from sayagain_services.stages import wanted_stages
    from sayagain_services.supervisor import Supervisor

    config = Config.from_env()
    logs.set_up("up", "warning")
    gateway = GatewayConfig.from_env()
    with claimed_port(gateway.port) as port:
        if not (os.environ.get("SAYAGAIN_PORT") and gateway.port):
            gateway = dataclasses.replace(gateway, port=port)
        env = {"SAYAGAIN_PORT": str(gateway.port)}
        supervisor = Supervisor(Store().path, wanted_stages(), url=config.redis_url, env=env)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, lambda *_: supervisor.stopping.set())
        note(f"Starting the workers on {supervisor.home}")
        with supervisor, ExitStack() as cleanup:
            while not supervisor.stopping.wait(0.05):
                if is_listening(gateway.host, gateway.port):
                    own_files.write(supervisor.home / _CONSOLE_FILE, gateway.url)
                    cleanup.callback((supervisor.home / _CONSOLE_FILE).unlink, missing_ok=True)
                    print(f"export SAYAGAIN_REDIS_URL={supervisor.url}", flush=True)
                    link = console_link(gateway.url, gateway.token)
                    note(f"Ready. Ctrl-C stops everything. The console is at {link}")
                    break
            supervisor.wait()


def token(
    link: Annotated[
        bool, typer.Option("--link", help="Print a link that opens the console with it.")
    ] = False,
) -> None:
    """Print the token that the gateway asks for."""
    from sayagain.vocabulary.store import Store
    from sayagain_services import own_files
    from sayagain_services.gateway.config import Config, console_link

    gateway = Config.from_env()
    url = own_files.read(Store().path / _CONSOLE_FILE) or gateway.url
    print(console_link(url, gateway.token) if link else gateway.token)


def worker(stage: Annotated[str, typer.Argument(help="As `sayagain status` lists them.")]) -> None:
    """Run one worker, on the Redis in SAYAGAIN_REDIS_URL."""
    from sayagain_services.stages import run_stage

    run_stage(stage)


def status(as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False) -> None:
    """Show the workers, queues, models and recent results. Exits with 1 if a stage is down."""
    import msgspec

    from sayagain.queue.status import read_status
    from sayagain_services import overview

    link = _link()
    state, recent = read_status(link), overview.recent_results(link)
    if as_json:
        print(msgspec.json.encode({**msgspec.structs.asdict(state), "recent": recent}).decode())
    else:
        overview.show(state, recent)
    sys.exit(0 if state.ready else 1)


def health() -> None:
    """Exit with 0 if this host has a live worker. Containers use this as their health check."""
    import socket

    from sayagain.queue.status import live_workers

    if not any(w.host == socket.gethostname() for w in live_workers(_link())):
        raise SayagainError("unavailable", "no worker on this host has a heartbeat")


@dead.command("list")
def list_dead(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
) -> None:
    """List the dead letters, oldest first."""
    import msgspec

    from sayagain_services.dead_letters import letters

    for letter in letters(_link()):
        cause = letter.result.error and letter.result.error.message
        line = f"{letter.entry}  {letter.stage}  {letter.result.id!r}  {cause!r}"
        print(msgspec.json.encode(letter).decode() if as_json else line)


@dead.command()
def replay(names: Names) -> None:
    """Queue dead letters again. Each gets a new result with its old id."""
    _each_letter("replay", names)


@dead.command()
def drop(names: Names) -> None:
    """Delete dead letters, and the audio that they hold."""
    _each_letter("drop", names)


def _each_letter(action: str, names: list[str]) -> None:
    from sayagain_services import dead_letters

    link, failed = _link(), False
    for letter in dead_letters.choose(link, [] if names == ["all"] else names):
        try:
            getattr(dead_letters, action)(link, letter)
            print(letter.entry)
        except SayagainError as error:
            note(f"sayagain: cannot {action} {letter.entry}: {error}")
            failed = True
    sys.exit(int(failed))


def _link() -> Link:
    """With no URL set, the Redis that `up` last started on this home folder."""
    from sayagain.queue.link import Link
    from sayagain.vocabulary.store import Store
    from sayagain_services.config import Config
    from sayagain_services.private_redis import saved_url

    config = Config.from_env()
    return Link(config.redis_url or saved_url(Store().path) or config.url)
