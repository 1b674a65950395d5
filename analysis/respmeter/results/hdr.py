"""Histograms to and from other HdrHistogram tools."""

import base64
import math
import struct
import zlib
from collections.abc import Iterator

import numpy as np
from hdrh import codec
from hdrh.histogram import HdrHistogram
from numpy.typing import NDArray

from respmeter.results.histogram import Histogram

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


def check(text: str) -> None:
    """Raises ValueError unless the histogram's checksum holds. This is far cheaper than decoding it."""
    stream = zlib.decompressobj()
    try:
        stream.decompress(base64.b64decode(text)[8:], 1 << 20)
    except zlib.error as error:
        raise ValueError(f"a histogram is damaged: {error}") from error
    if not stream.eof:
        raise ValueError("a histogram is cut short")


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
