"""Gets a model onto the shelf, once. This is the only code in the library that uses the internet."""

import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from sayagain.errors import SayagainError
from sayagain.model import dump_arrays
from sayagain.pretrained import shelf
from sayagain.pretrained.catalog import File, Pretrained

type Report = Callable[[str, float], None]

_log = logging.getLogger(__name__)


def is_fetched(model: Pretrained) -> bool:
    return shelf.path(model.key).is_file()


def ensure(model: Pretrained, report: Report = lambda doing, share: None) -> None:
    """Fetch the model unless it is there. Raises SayagainError `model_unavailable` if that fails."""
    if not is_fetched(model):
        fetch(model, report=report)


def fetch(model: Pretrained, source: Path | None = None, report: Report = lambda doing, share: None) -> None:
    """Read the published files from `source`, from SAYAGAIN_MODELS_FROM or from the hub, and convert them.

    The model appears whole or not at all. `report` may raise, to abandon the work.
    """
    if source is None and (named := os.environ.get("SAYAGAIN_MODELS_FROM")):
        source = Path(named).expanduser()
    target = shelf.path(model.key)
    draft = target.with_suffix(".part")
    try:
        files = [_local(model, f, source) if source else _downloaded(model, f, report) for f in model.files]
        report(f"preparing {model.repository}", 1.0)
        from sayagain.pretrained.convert import convert

        data = dump_arrays(convert(model, files))
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.parent / ".lock"):
            try:
                with draft.open("wb") as opened:
                    opened.write(data)
                    opened.flush()
                    os.fsync(opened.fileno())
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise _unavailable(
            f"cannot keep {model.repository} in {target.parent} ({error.strerror}): "
            "make room there, or name another folder in SAYAGAIN_MODELS"
        ) from error


def _local(model: Pretrained, file: File, source: Path) -> Path:
    """The source is a copy of the model's repository, or holds one under the repository's name."""
    folders = source / model.repository, source / model.repository.partition("/")[2], source
    found = [path for folder in folders if (path := folder / file.path).is_file()]
    if intact := next((path for path in found if _is_intact(path, file)), None):
        return intact
    problem = f"{found[0]} is cut short or is another model's" if found else f"{source} has no {file.path}"
    paths = " ".join(each.path for each in model.files)
    raise _unavailable(
        f"{problem}: get it with `hf download {model.repository} {paths} "
        f"--revision {model.revision} --local-dir FOLDER`"
    )


def _downloaded(model: Pretrained, file: File, report: Report) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import tqdm

    doing = f"downloading {model.repository} ({model.download_mb} MB, once) for {model.purpose}"
    before = sum(each.size for each in model.files[: model.files.index(file)])
    total = sum(each.size for each in model.files)
    abandoned: list[Exception] = []

    class Bar(tqdm):
        received = 0.0

        def __init__(self, *args: object, **options: object) -> None:
            super().__init__(*args, **options | {"disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            if not before + self.received:
                _log.warning("%s%s", doing[0].upper(), doing[1:])
            self.received += n or 0
            try:
                report(doing, min((before + self.received) / total, 1))
            except Exception as error:
                abandoned.append(error)
                raise

    problem = "the file arrived damaged"
    for again in (False, True):  # The hub client's own cache may hold a damaged copy.
        try:
            path = hf_hub_download(
                model.repository,
                file.path,
                revision=model.revision,
                token=False,
                force_download=again,
                tqdm_class=Bar,
            )
        except Exception as error:  # It lets through the errors of every library beneath it.
            if abandoned:
                raise abandoned[0] from None
            problem = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
            break
        if _is_intact(Path(path), file):
            return Path(path)
    raise _unavailable(
        f"could not download {model.repository} ({model.download_mb} MB) from the Hugging Face hub "
        f"({problem}): try again when online, or name a folder that holds it in SAYAGAIN_MODELS_FROM"
    )


def _is_intact(path: Path, file: File) -> bool:
    if path.stat().st_size != file.size:
        return False
    with path.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest() == file.sha256


def _unavailable(message: str) -> SayagainError:
    return SayagainError("model_unavailable", message)
