"""`sayagain service`: a profile as a systemd user service."""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from sayagain.errors import SayagainError
from sayagain_services.cli.output import plain
from sayagain_services.cli.run import ProfileFile, checked_profile

if TYPE_CHECKING:
    from sayagain.acting.profile import Profile

# A user's service, since the sound server and the desktop belong to the user.
_UNIT = """\
[Unit]
Description=sayagain voice commands
After=pipewire.service pulseaudio.service{after}
StartLimitIntervalSec=0

[Service]
ExecStart={command}
{environment}
Restart=always
RestartSec=5
SyslogIdentifier=sayagain

[Install]
WantedBy={target}
"""
_DESKTOP = "graphical-session.target"

service = typer.Typer(help="Start a profile by itself, with systemd.", no_args_is_help=True)


def register(app: typer.Typer) -> None:
    app.add_typer(service, name="service")


@service.command()
def install(path: ProfileFile) -> None:
    """Write a systemd user unit that runs a profile, and starts it again if it stops."""
    profile, unit = checked_profile(path), _unit_file(path)
    if unit.exists() and not _runs(unit, path):
        raise SayagainError(
            "exists", f"{unit} runs another profile of this name: rename one of the two files"
        )
    try:
        unit.parent.mkdir(parents=True, exist_ok=True)
        unit.touch(0o600)  # It may hold Redis's password.
        unit.write_text(_unit(profile), encoding="utf-8")
    except OSError as error:
        raise SayagainError("storage_failed", f"cannot write {unit} ({error.strerror})") from error
    print(plain(f"Wrote {unit}. To start it now and from now on:"), end="\n\n")
    print("  systemctl --user daemon-reload")
    print(f"  systemctl --user enable --now {unit.name}")
    if not profile.uses_keyboard:
        print("  loginctl enable-linger")


@service.command()
def remove(path: ProfileFile) -> None:
    """Delete a profile's unit."""
    unit = _unit_file(path)
    if not (unit.exists() and _runs(unit, path)):
        raise SayagainError("not_installed", f"no service is installed for {path}")
    for file in (*unit.parent.glob(f"*.wants/{unit.name}"), unit):
        file.unlink()
    print(plain(f"Removed {unit}. To stop it now:"), end="\n\n")
    print(f"  systemctl --user stop {unit.name}")


def _unit_file(path: Path) -> Path:
    import platformdirs

    if sys.platform != "linux":
        raise SayagainError("no_systemd", "services need Linux: start `sayagain run` at log-in instead")
    name = re.sub(r"[^A-Za-z0-9_.-]", lambda found: found[0].encode(errors="replace").hex(), path.stem)
    return platformdirs.user_config_path("systemd") / "user" / f"sayagain-{name[:200]}.service"


def _runs(unit: Path, path: Path) -> bool:
    return f" {_argument(path.resolve())}\n" in unit.read_text(encoding="utf-8", errors="replace")


def _unit(profile: Profile) -> str:
    from sayagain.vocabulary.store import Store

    # The profile was checked with these settings, and its programs were found on this PATH.
    variables = {"SAYAGAIN_HOME": str(Store().path)} | {
        name: value for name in ("SAYAGAIN_REDIS_URL", "PATH") if (value := os.environ.get(name))
    }
    return _UNIT.format(
        after=f" {_DESKTOP}\nPartOf={_DESKTOP}" if profile.uses_keyboard else "",
        command=f"{_quoted(sys.executable)} -P -m sayagain_services run {_argument(profile.path.resolve())}",
        environment="\n".join(
            f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()
        ),
        target=_DESKTOP if profile.uses_keyboard else "default.target",
    )


def _argument(path: Path) -> str:
    return _quoted(str(path)).replace("$", "$$")


def _quoted(text: str) -> str:
    """One word of a unit file, in which nothing is a specifier or the end of the line."""
    escaped = re.sub(
        r'[\\"\x00-\x1f\x7f\udc80-\udcff]', lambda found: f"\\x{os.fsencode(found[0]).hex()}", text
    )
    return f'"{escaped.replace("%", "%%")}"'
