"""The published methods that a vocabulary's settings choose between. docs/methods.md compares them."""

from typing import Annotated, Literal

import msgspec

Detector = Literal["likelihood", "double_threshold", "entropy"]
Denoiser = Literal["none", "wiener", "wavelet"]
Template = Literal["one_take", "linear", "dynamic", "clustering", "modified"]
Standards = Literal["first", "best", "mean"]
Wavelets = Literal["levels", "packets"]


class CcpSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    form: Literal["spotted", "phase_free", "printed"] = "spotted"
    portrait: Literal["auto", "cross", "both"] = "both"
    standards: Standards = "mean"
    add_noise: bool = True
    # The spotted form reads none of these: it tries every boundary, matches phonemes and has one width.
    nine_boundaries: bool = True
    width_by_length: bool = False
    match_phonemes: bool = True


class DtwSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    template: Template = "modified"
    features: Literal["mfcc", "lpcc"] = "mfcc"


class KohonenSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    wavelets: Wavelets = "packets"
    symbols: Literal["phonemes", "held", "steps"] = "held"
    codebook: Literal["kohonen", "kmeans"] = "kohonen"
    codes: Annotated[int, msgspec.Meta(ge=2, le=1024)] = 384
    costs: Literal["unit", "distance", "unquantized"] = "unquantized"
