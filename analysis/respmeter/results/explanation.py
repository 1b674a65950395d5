"""What `--explain` stores: extra rounds of two variants, with where their CPU went."""

from dataclasses import dataclass

from pydantic import NonNegativeInt

from respmeter.results.measurement import Measurement
from respmeter.results.model import Record

EXPLANATIONS = "explanations"
PAIR = "pair.json"
SAMPLES = "samples.json"
SAMPLE_NS = 100_000  # of CPU time between two samples
SERVER_BINARY = "the server"  # in a frame, whatever its file is called


class Pair(Record):
    """Two variants under one workload."""

    name: str
    workload: str
    baseline: tuple[str, str]  # a server and a setup
    candidate: tuple[str, str]
    without_perf: str | None = None  # why there are no samples, and how to get them
    without_kernel: str | None = None  # the same, of the kernel's
    failure: str | None = None  # that ended the rounds early


class CpuSamples(Record):
    """Of the server and its terminator, during one test."""

    stacks: dict[str, NonNegativeInt]  # folded; each is a single frame unless `unwound`
    unwound: bool = False
    system_calls: NonNegativeInt | None = None
    reads_and_writes: NonNegativeInt | None = None


class RunSamples(Record):
    tests: list[CpuSamples]


@dataclass(frozen=True)
class SampledTest:
    measurement: Measurement
    samples: CpuSamples


@dataclass(frozen=True)
class SampledPair:
    pair: Pair
    tests: list[SampledTest]  # of both variants, in all rounds
