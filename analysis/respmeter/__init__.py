"""Benchmarks and performance analysis for Redis-protocol servers. docs/python.md describes the API."""

TYPE_CHECKING = False  # importing typing would slow every command's start
if TYPE_CHECKING:
    from respmeter.api import (
        Bisection,
        Comparison,
        GateResult,
        History,
        Machines,
        Result,
        bisect,
        compare,
        history,
        import_files,
        load,
        run,
        run_again,
        run_gate,
    )

__all__ = [
    "Bisection",
    "Comparison",
    "GateResult",
    "History",
    "Machines",
    "Result",
    "bisect",
    "compare",
    "history",
    "import_files",
    "load",
    "run",
    "run_again",
    "run_gate",
]


def __getattr__(name: str) -> object:
    """The API needs pandas and matplotlib, which most commands do not."""
    if name not in __all__:
        raise AttributeError(f"module 'respmeter' has no attribute {name!r}")
    from respmeter import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
