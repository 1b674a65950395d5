"""The library's C module, which is not public, does what its public class does."""

import numpy as np
from hdrh.histogram import HdrHistogram
from hypothesis import example, given, settings
from hypothesis import strategies as st

from respmeter.results.generator.histogram import DAY_US, Histogram


@settings(max_examples=25, deadline=None)
@given(st.dictionaries(st.integers(0, DAY_US), st.integers(1, 1 << 40), max_size=20))
@example({})
@example({0: 1, DAY_US: 1 << 40})
def test_decoding_and_encoding_agree_with_the_librarys_class(samples):
    theirs = HdrHistogram(1, DAY_US, 3)
    for value, count in samples.items():
        theirs.record_value(value, count)
    ours = Histogram.decode(theirs.encode().decode())
    assert ours.count == sum(samples.values())
    assert ours.counts.tolist() == np.trim_zeros(np.array(theirs.counts), "b").tolist()
    assert list(HdrHistogram.decode(ours.encode()).counts) == list(theirs.counts)
