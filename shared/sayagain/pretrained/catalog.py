"""The pretrained models that sayagain can use, each pinned to the files that it was measured with."""

from dataclasses import dataclass

PACKING = 1
"""Raise this when `convert` writes something else, so that weights kept by an earlier release are remade."""


@dataclass(frozen=True)
class File:
    path: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Pretrained:
    name: str
    purpose: str
    repository: str  # on the Hugging Face hub
    revision: str
    licence: str
    files: tuple[File, ...]

    @property
    def key(self) -> str:
        """Names the converted weights, on disk and in Redis. The same key means the same weights."""
        return f"{self.name}-{self.revision[:8]}-{PACKING}"

    @property
    def download_mb(self) -> int:
        return round(sum(file.size for file in self.files) / 1e6)


_WHISPER = "openai/whisper-base", "e37978b90ca9030d5170a5c07aadb050351a65bb", "Apache-2.0"
_WHISPER_WEIGHTS = File(
    "model.safetensors", 290_403_936, "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b"
)

ENCODER = Pretrained("encoder", "voices that were not recorded", *_WHISPER, (_WHISPER_WEIGHTS,))
ENGLISH = Pretrained(
    "english",
    "typed commands in English",
    "onnx-community/moonshine-base-ONNX",
    "b1e9b6aae3c3c7298f10c3798393fdf38e8fbbad",
    "MIT",
    (
        File(
            "onnx/encoder_model.onnx",
            80_818_781,
            "153e128e7abd64a74ee47f2c3f585c3171c4d46cbb368b032827934c4e01e779",
        ),
        File(
            "onnx/decoder_model_merged.onnx",
            166_211_345,
            "58778763ca8438963190244d6b26572bdca2cedec56a4b91e828f3f2d69ef3c5",
        ),
        File("tokenizer.json", 3_761_754, "7b913404bdd039af4756783218af4440bc07fb7d6d8258d677e34f95b3ec416f"),
    ),
)
MULTILINGUAL = Pretrained(
    "multilingual",
    "typed commands in other languages",
    *_WHISPER,
    (
        _WHISPER_WEIGHTS,
        File("tokenizer.json", 2_480_466, "27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566"),
    ),
)

MODELS = {model.name: model for model in (ENCODER, ENGLISH, MULTILINGUAL)}
