"""The API for notebooks and scripts. Failures are respmeter.errors.RespmeterError, with the commands' messages."""

from respmeter.api.analyses import Bisection, Comparison, History, compare, history
from respmeter.api.arguments import StrPath
from respmeter.api.measuring import bisect, run, run_again, run_gate
from respmeter.api.results import GateResult, Result, import_files, load
from respmeter.rig.host.remote.flags import MachineFlags as Machines

__all__ = [
    "Bisection",
    "Comparison",
    "GateResult",
    "History",
    "Machines",
    "Result",
    "StrPath",
    "bisect",
    "compare",
    "history",
    "import_files",
    "load",
    "run",
    "run_again",
    "run_gate",
]
