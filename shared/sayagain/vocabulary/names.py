"""Names of vocabularies and commands: any text in any script, kept as text wherever it goes."""

import hashlib
import re
import unicodedata

from sayagain import limits
from sayagain.errors import SayagainError

_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")
_FOLDER_CHARS = 40  # At four bytes each, still within every file system's limit.


def clean_name(name: str, kind: str = "command") -> str:
    """The one spelling of a name: composed (NFC), with no space round it."""
    cleaned = unicodedata.normalize("NFC", name[: 8 * limits.MAX_NAME_CHARS]).strip()
    if max(len(cleaned), len(name) / 8) > limits.MAX_NAME_CHARS:
        raise SayagainError(
            "bad_name", f"a {kind}'s name may have at most {limits.MAX_NAME_CHARS} characters"
        )
    if not cleaned.strip(".") or any(unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") for c in cleaned):
        raise SayagainError(
            "bad_name", f"{name!a} cannot name a {kind}: expected one line of UTF-8 text, and more than dots"
        )
    if kind == "vocabulary" and "/" in cleaned:
        raise SayagainError("bad_name", f'"{cleaned}" cannot name a vocabulary: leave out the "/"')
    return cleaned


def folder_name(name: str) -> str:
    """A readable folder name that no other name shares, even where the file system ignores case."""
    safe = "".join(c if unicodedata.category(c)[0] in "LMN" or c in " -" else "_" for c in name)
    safe = safe[:_FOLDER_CHARS].casefold()[:_FOLDER_CHARS]
    if safe == name and not _WINDOWS_DEVICE.fullmatch(name):
        return name
    return f"{safe}~{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def unknown_vocabulary(vocab: str) -> SayagainError:
    name = clean_name(vocab, "vocabulary")
    return SayagainError(
        "unknown_vocabulary", f'there is no vocabulary "{name}": enroll it, or see `sayagain vocab list`'
    )
