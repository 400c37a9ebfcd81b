"""Changes that take effect with no training."""

from collections.abc import Iterable

from msgspec.structs import replace

from sayagain.model import Model
from sayagain.settings import IGNORE, Settings


def retune(model: Model, source: str, settings: Settings, commands: Iterable[str]) -> Model | None:
    """The model with fewer commands, or another language or threshold. None if more than that changed."""
    old, kept = model.manifest, tuple(name for name in commands if name != IGNORE)
    as_trained = replace(
        settings,
        language=old.settings.language,
        min_confidence=old.settings.min_confidence,
        command_min_confidence=old.settings.command_min_confidence,
    )
    if as_trained != old.settings or not set(kept) <= set(old.commands):
        return None
    gone = [f'"{name}"' for name in old.commands if name not in kept]
    advice = tuple(line for line in old.advice if not any(name in line for name in gone))
    manifest = replace(old, version=0, source=source, settings=settings, commands=kept, advice=advice)
    # The voters still know a removed command, as a rival that rejects what sounds like it, until retrained.
    return Model(replace(manifest, complete=old.complete and not gone), model.arrays)
