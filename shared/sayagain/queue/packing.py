"""Arrays inside msgpack. Bytes are most of what a hop costs, so they are made few, and nothing is lost."""

from compression import zstd
from typing import Any

import msgspec
import numpy as np
from msgspec.msgpack import Ext

from sayagain.arrays import Floats

_ARRAY, _PCM, _COMPRESSED = 1, 2, 3  # msgpack extension codes
_FULL_SCALE = np.float32(1 << 15)
_LARGE = 1000  # elements: a smaller array is not worth the trouble


def pack_array(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value.size > _LARGE and value.dtype == np.float32 and value.ndim == 1 and (pcm := _as_pcm(value)):
        return Ext(_PCM, pcm)
    head = msgspec.msgpack.encode((value.dtype.str, value.shape))
    data = b"".join((bytes([len(head)]), head, np.ascontiguousarray(value).data))
    if value.size > _LARGE and value.dtype == np.uint8:  # Frames shrink by 40%, and every voter reads them.
        return Ext(_COMPRESSED, zstd.compress(data, 1))
    return Ext(_ARRAY, data)


def unpack_array(code: int, data: memoryview) -> Any:
    if code == _PCM:
        return _from_pcm(data)
    if code == _COMPRESSED:
        try:
            code, data = _ARRAY, memoryview(zstd.decompress(data))
        except zstd.ZstdError as error:
            raise ValueError(str(error)) from error
    start = 1 + data[0]
    dtype, shape = msgspec.msgpack.decode(data[1:start], type=tuple[str, tuple[int, ...]])
    if code != _ARRAY or np.dtype(dtype).kind not in "biuf":
        raise ValueError("expected an array of numbers")
    # The copy is aligned and writable, as compiled code wants it.
    return np.frombuffer(data[start:], dtype).reshape(shape).copy()


def _as_pcm(samples: Floats) -> bytes | None:
    """Most audio came as 16-bit samples, and all but a few, such as those of a cross-fade, still are.

    Those few go first: their count, their places and their values.
    """
    with np.errstate(all="ignore"):
        scaled = samples * _FULL_SCALE
        pcm = scaled.astype("<i2")
    inexact = pcm != scaled
    if (count := int(np.count_nonzero(inexact))) > len(samples) // 8:
        return None
    places = np.flatnonzero(inexact).astype("<u4")
    return b"".join((count.to_bytes(4, "little"), places.data, samples[places].astype("<f4").data, pcm.data))


def _from_pcm(data: memoryview) -> Floats:
    count = int.from_bytes(data[:4], "little")
    samples: Floats = np.frombuffer(data[4 + 8 * count :], "<i2") * (1 / _FULL_SCALE)
    samples[np.frombuffer(data, "<u4", count, 4)] = np.frombuffer(data, "<f4", count, 4 + 4 * count)
    return samples
