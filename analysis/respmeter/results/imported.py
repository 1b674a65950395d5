"""What a folder of imported results stores. None stands for what the other tool's file did not say."""

from typing import Literal

from pydantic import Field

from respmeter.results.model import FORMAT, Record, ResultWarning


class Rate(Record):
    ops_per_sec: float | None
    ops: int | None = None
    latency_ms: dict[str, float] = Field(default_factory=dict)  # named as in the generator's records


class Second(Record):
    t: float  # its end
    seconds: float | None
    ops: int
    latency_ms: dict[str, float]


class Figures(Rate):
    """One test of one run."""

    test: str
    began: float | None = None
    seconds: float | None = None
    hit_ratio: float | None = None
    asked_rps: float | None = None
    histogram: str | None = None  # in the generator's units
    series: list[Second] = Field(default_factory=list)
    commands: dict[str, Rate] = Field(default_factory=dict)
    settings: dict[str, str] = Field(default_factory=dict)  # those that shape the load
    address: str | None = None
    warnings: list[ResultWarning] = Field(default_factory=list)
    records: str = Field(default="", exclude=True)  # the generator's own, which are stored as a file


class ImportedRun(Record):
    file: str
    server: str
    workload: str
    repeat: int
    figures: Figures
    records: str | None = None  # the file in the folder that has the rest, where the generator made the run


class ImportManifest(Record):
    format: int = FORMAT
    kind: Literal["import"] = "import"
    created: str
    labels: dict[str, str] = Field(default_factory=dict)  # the user's own
    tools: dict[str, str]  # by file
    notes: list[str]  # on what was left out
    runs: list[ImportedRun]
