"""Gate folders with known measurements."""

from functools import cache
from itertools import count

from benchmark.synthetic import Truth, add_run, environment
from respmeter.results.model import Ending, GateManifest
from respmeter.results.writer import Writer
from respmeter.scenario import files
from respmeter.scenario.gate import SIDES, GateFlags, Side, make_gate_plan
from respmeter.scenario.plan import Overrides, PlannedRun


@cache
def _plans(tolerance):
    flags = GateFlags({side: Side(f"./{side}") for side in SIDES}, [tolerance])
    overrides = Overrides(workloads=["strings"], setups=["plain"])
    return *make_gate_plan(files.load("gate"), overrides, flags, lambda *_: set()), flags.as_flags()


def write_gate(folder, ratio, speed=400_000, tolerance="5%", failure=None, **facts):
    """The candidate has `ratio` times the baseline's throughput. `facts` replace fields of the environment."""
    plan, gate, flags = _plans(tolerance)
    found = environment().model_copy(update={"programs": {f"server {side}": "1.0" for side in SIDES}} | facts)
    writer, numbers = Writer(folder), count(1)
    manifest = GateManifest(
        created="", flags=flags, plan=plan, environment=found, gate=gate, tests={"strings": ["GET"]}
    )
    writer.begin(manifest, "")
    for repeat in range(1, 9):
        for side, rate in zip(SIDES, (speed, speed * ratio), strict=True):
            run = PlannedRun(next(numbers), side, "plain-plain", "strings", repeat)
            add_run(writer, run, ["GET"], Truth(rate, seconds=0.25, failure=failure))
    writer.end(Ending(time_is_up=True, seconds=1))
    return folder
