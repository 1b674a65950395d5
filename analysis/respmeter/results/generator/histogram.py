"""Latency histograms as the generator writes them: HdrHistogram, microseconds, three significant digits.

Those of other HdrHistogram tools are adopted into the same form.
"""

import base64
import math
import struct
import threading
import zlib
from binascii import a2b_base64
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyhdrh
from hdrh import codec
from hdrh.histogram import HdrHistogram
from numpy.typing import ArrayLike, NDArray

_HEADER = struct.Struct(">IIIIQQd")
_COMPRESSION_HEADER = 8
_MOST_COUNTS = 1 << 15
_COOKIE = 0x1C849313  # of version 2; the compressed form has the next number
DAY_US = 86_400_000_000
_DAMAGE = (
    zlib.error,
    struct.error,
    IndexError,
    OverflowError,
    TypeError,
    codec.HdrCookieException,
    codec.HdrLengthException,
    codec.HdrHistogramSettingsException,
)


def _highest_values(count: int) -> NDArray[np.int64]:
    """The largest value of each bucket. Widths are 1 up to 2048, then double with every 1024 buckets."""
    index = np.arange(count, dtype=np.int64)
    shift = np.maximum((index >> 10) - 1, 0)
    return np.asarray(((index - (shift << 10) + 1) << shift) - 1)


_MILLISECONDS = _highest_values(_MOST_COUNTS) / 1000


class _Scratch(threading.local):
    """All zeros between uses. Making a new one takes as long as decoding twenty histograms."""

    def __init__(self) -> None:
        self.counts = np.zeros(_MOST_COUNTS, dtype=np.int64)


_SCRATCH = _Scratch()


@dataclass(frozen=True)
class Histogram:
    counts: NDArray[np.int64]

    @classmethod
    def decode(cls, *texts: str) -> "Histogram":
        """The sum of encoded histograms. Raises ValueError for a damaged one."""
        return cls.of_payloads(map(unpack, texts))

    @classmethod
    def of_payloads(cls, payloads: Iterable[bytes]) -> "Histogram":
        """The same for what unpack() returned.

        This calls the library's C module directly, since its HdrHistogram class takes 3 to 14 times as long for a
        slice. That module is not public, so pyproject.toml bounds the version, and a test holds the two equal.
        """
        total, scratch = np.zeros(0, dtype=np.int64), _SCRATCH.counts
        address, counts = scratch.ctypes.data, scratch[:0]
        try:
            for payload in payloads:
                _, length, _, digits, lowest, _, _ = _HEADER.unpack_from(payload)
                if (digits, lowest) != (3, 1) or len(payload) != _HEADER.size + length:
                    raise ValueError("it is cut short, or in other units")
                found = pyhdrh.decode(payload, _HEADER.size, address, _MOST_COUNTS, 8)
                end = found["max_nonzero_index"] + 1
                if end > len(total) and (found["total"] or end > 1):  # a total can overflow to 0
                    total, counts = np.concatenate([total, np.zeros(end - len(total), np.int64)]), scratch[:end]
                total += counts
                counts.fill(0)
        except BaseException as error:
            scratch.fill(0)
            if isinstance(error, struct.error | IndexError | OverflowError):
                raise ValueError(f"a histogram is damaged: {error}") from error
            raise
        return cls(total)

    @classmethod
    def merge(cls, parts: Iterable["Histogram"]) -> "Histogram":
        arrays = [part.counts for part in parts]
        total = np.zeros(max(map(len, arrays), default=0), dtype=np.int64)
        for counts in arrays:
            total[: len(counts)] += counts
        return cls(total)

    def encode(self) -> str:
        counts = np.ascontiguousarray(self.counts if len(self.counts) else [0], dtype=np.int64)
        varints = np.zeros(9 * len(counts), dtype=np.uint8)
        length = pyhdrh.encode(counts.ctypes.data, len(counts), 8, varints.ctypes.data, len(varints))
        payload = zlib.compress(_HEADER.pack(_COOKIE, length, 0, 3, 1, DAY_US, 1.0) + varints[:length].tobytes())
        return base64.b64encode(struct.pack(">II", _COOKIE + 1, len(payload)) + payload).decode()

    @property
    def count(self) -> int:
        return int(self.counts.sum())

    def percentiles_ms(self, percents: ArrayLike) -> NDArray[np.float64]:
        """For each percent, the smallest value that this share of the samples does not exceed; NaN without samples."""
        shares = np.asarray(percents, dtype=float) / 100
        if not (count := self.count):
            return np.full(shares.shape, np.nan)
        ranks = np.maximum(np.ceil(shares * count - 1e-9), 1)
        return np.asarray(_MILLISECONDS[np.searchsorted(np.cumsum(self.counts), ranks)])

    def counts_between(self, edges_ms: NDArray[np.float64]) -> NDArray[np.int64]:
        """Samples beyond the outer edges count in the outer bands."""
        below = np.concatenate([[0], np.cumsum(self.counts)])
        inner = below[np.searchsorted(_MILLISECONDS[: len(self.counts)], edges_ms[1:-1])]
        return np.diff(inner, prepend=0, append=below[-1])

    def percentile_ms(self, percent: float) -> float:
        return float(self.percentiles_ms(percent))


def unpack(text: str) -> bytes:
    """An encoded histogram without its compression. Raises ValueError unless the checksum holds."""
    stream = zlib.decompressobj()
    try:
        payload = stream.decompress(a2b_base64(text)[_COMPRESSION_HEADER:], 1 << 20)
    except zlib.error as error:
        raise ValueError(f"a histogram is damaged: {error}") from error
    if not stream.eof:
        raise ValueError("a histogram is cut short")
    return payload


def adopt(text: str) -> Histogram:
    """Decodes a histogram of microseconds of any precision. Raises ValueError for a damaged one.

    Each bucket's samples go to its highest value, so the percentiles stay those that its own tool printed.
    """
    ours = HdrHistogram(1, DAY_US, 3)
    try:
        theirs = HdrHistogram.decode(text)
        for index in np.flatnonzero(np.ctypeslib.as_array(theirs.counts)).tolist():
            highest = theirs.get_highest_equivalent_value(theirs.get_value_from_index(index))
            ours.record_value(min(highest, DAY_US), theirs.get_count_at_index(index))
    except _DAMAGE as error:
        raise ValueError("a histogram is damaged") from error
    return Histogram.decode(ours.encode().decode())


def buckets(histogram: Histogram) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The highest value in ms, and the count, of each bucket that has samples."""
    counts = histogram.counts[histogram.counts > 0]
    return histogram.percentiles_ms(100 * (np.cumsum(counts) - 0.5) / max(histogram.count, 1)), counts


def mean_ms(histogram: Histogram) -> float:
    values, counts = buckets(histogram)
    return float(np.average(values, weights=counts)) if len(counts) else math.nan


def distribution(histogram: Histogram, ticks: int) -> Iterator[tuple[float, float, int]]:
    """Latency in ms, percent, and samples so far, at `ticks` steps for each halving of the distance to 100%."""
    values, counts = buckets(histogram)
    if not len(counts):
        return
    totals = np.cumsum(counts)
    reached = 100 * totals / totals[-1]
    percent, index = 0.0, -1
    while index < len(counts) - 1:
        index = int(np.searchsorted(reached, percent))
        yield float(values[index]), percent, int(totals[index])
        percent += 100 / (ticks * 2 ** (int(math.log2(100 / (100 - percent))) + 1))
    yield float(values[-1]), 100.0, int(totals[-1])
