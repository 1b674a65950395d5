"""Names the function that a sample is charged to, so that two builds can be compared function by function."""

import re
from collections import Counter
from collections.abc import Mapping

Stack = tuple[str, ...]  # root first
KERNEL = " [kernel]"
UNNAMED = "unnamed code in "
# A call that is as common on both sides has this many samples on one, and none on the other, once in 2,000 times.
LEAST_OF_NEW_CALL = 12

# What the compiler and the linker add to a name, differently in each build.
_CLONE = re.compile(r"(\.(part|isra|constprop|lto_priv|cold|llvm|localalias)(\.\d+)?)+$|@@?[A-Z].*")
_RUNTIME = re.compile(r"(lib(c|m|pthread|jemalloc|tcmalloc\w*|stdc\+\+)[.-]|ld-|\[vdso\])")
_ALLOCATOR = re.compile(r"(je_\w+|(z|ztry|valkey_)?(malloc|calloc|realloc|free)(_\w+)?|\w+@plt)$")


def function_of(frame: str) -> str:
    binary, _, symbol = frame.rpartition("`")
    if not binary:
        symbol = symbol.removesuffix("_[k]")
        return (f"{UNNAMED}the kernel" if symbol == "?" else _CLONE.sub("", symbol)) + KERNEL
    return UNNAMED + re.sub(r"\.so\b.*", "", binary) if symbol == "?" else _CLONE.sub("", symbol)


def by_function(folded: Mapping[str, int]) -> Counter[Stack]:
    stacks: Counter[Stack] = Counter()
    for stack, samples in folded.items():
        stacks[tuple(map(function_of, stack.split(";")))] += samples
    return stacks


def _serves_anyone(frame: str) -> bool:
    """Such as malloc, memcpy and the kernel, whose names do not tell whose work they do."""
    return frame.endswith("_[k]") or bool(_RUNTIME.match(frame) or _ALLOCATOR.match(function_of(frame)))


def _calls(folded: Mapping[str, int]) -> dict[tuple[str, str], Counter[str]]:
    """By a caller and the callee that serves it: the samples in each function at or below that callee."""
    calls: dict[tuple[str, str], Counter[str]] = {}
    for stack, samples in folded.items():
        frames = stack.split(";")
        own = max((at for at, frame in enumerate(frames) if not _serves_anyone(frame)), default=len(frames))
        if own + 1 < len(frames):
            call = function_of(frames[own]), function_of(frames[own + 1])
            calls.setdefault(call, Counter())[function_of(frames[-1])] += samples
    return calls


def charges(folded: Mapping[str, int], other_side: Mapping[str, int]) -> dict[tuple[str, str], float]:
    """By caller and function: the share of the function's time that is due to calls which only this side makes."""
    totals: Counter[str] = Counter()
    for stack, samples in by_function(folded).items():
        totals[stack[-1]] += samples
    known, shares = _calls(other_side), dict[tuple[str, str], float]()
    new: dict[str, Counter[str]] = {}
    # Stacks that could not be unwound on the other side would make every call look new.
    for (caller, callee), below in _calls(folded).items() if known else ():
        if (caller, callee) not in known and not caller.startswith(UNNAMED):
            new.setdefault(caller, Counter()).update(below)
    for caller, below in new.items():
        if below.total() >= LEAST_OF_NEW_CALL:
            shares |= {(caller, function): samples / totals[function] for function, samples in below.items()}
    return shares
