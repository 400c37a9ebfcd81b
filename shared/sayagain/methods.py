"""The published methods that a vocabulary's settings choose between."""

from typing import Literal

import msgspec

Detector = Literal["likelihood", "double_threshold", "entropy"]
Denoiser = Literal["none", "wiener", "wavelet"]


class CcpSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class DtwSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class KohonenSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass
