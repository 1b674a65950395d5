"""Values as people type them: times, lists of cores, setups, command lines."""

import math
import re
import shlex
from typing import Annotated, Any

from pydantic import BeforeValidator

from respmeter import terminators

PLAIN = "plain"
NATIVE = "native"
TERMINATORS = terminators.discover()
ENDS = (PLAIN, NATIVE, *TERMINATORS)
STUDIED_ENDS = (PLAIN, NATIVE, "stunnel", "hitch")  # the ten setups of the published study
# What a +OPTION after a setup changes under [tls].
TLS_OPTIONS = {"mutual": "mutual", "ecdsa": "key", "rsa": "key", "1.2": "version", "1.3": "version"}
MOST_CORES = 8192

_SECONDS = {"": 1, "s": 1, "us": 1e-6, "ms": 1e-3, "m": 60, "min": 60, "h": 3600}


def parse_seconds(value: Any) -> float:
    match = re.fullmatch(r"\s*([0-9]*\.?[0-9]+(?:e-?[0-9]+)?)\s*([a-z]*)\s*", str(value).lower())
    if match and match[2] in _SECONDS and 0 < (seconds := float(match[1]) * _SECONDS[match[2]]) < math.inf:
        return seconds
    raise ValueError(f"expected a time such as 30, 30s, 250ms or 10m, not {value!r}")


def parse_size(value: Any) -> int:
    """In bytes. Units are powers of 1024, as for a container's memory."""
    match = re.fullmatch(r"\s*([0-9]{1,15}(?:\.[0-9]+)?)\s*(?:([kmgt])i?)?b?\s*", str(value).lower())
    if not match:
        raise ValueError(f"expected a size such as 512mb or 2g, not {value!r}")
    return int(float(match[1]) * (1 << 10 * " kmgt".index(match[2] or " ")))


def parse_cores(value: Any) -> tuple[int, ...]:
    """From [0, 1], or from "0-3,8" as taskset takes it."""
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    cores: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,5})(?:\s*-\s*([0-9]{1,5}))?\s*", part)
        if not match or not int(match[1]) <= int(match[2] or match[1]) < MOST_CORES:
            raise ValueError(f'expected core numbers such as "0-3,8" or [0, 1], not {value!r}')
        cores.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return tuple(sorted(cores))


def parse_end(value: Any) -> str:
    end = str(value).strip().lower()
    if end == "null":
        return PLAIN
    if end not in ENDS:
        raise ValueError(f"expected one of {', '.join(ENDS)}, not {value!r}")
    return end


def parse_setup(value: Any) -> str:
    """To CLIENT-SERVER+OPTION. A single end means the server's, with the simplest client that fits."""
    pair, *options = str(value).strip().lower().split("+")
    ends = [parse_end(end) for end in pair.split("-", 1)]
    if options and (PLAIN in ends or not set(options) <= set(TLS_OPTIONS)):
        raise ValueError(f"only a TLS setup takes options, and they are +{', +'.join(TLS_OPTIONS)}; not {value!r}")
    if len(ends) == 1:
        ends.insert(0, PLAIN if ends[0] == PLAIN else NATIVE)
    if (ends[0] == PLAIN) != (ends[1] == PLAIN):
        raise ValueError(f"plain pairs only with plain, so there is no setup {value!r}")
    return "+".join(["-".join(ends), *options])


def parse_words(value: Any) -> tuple[str, ...]:
    """Splits as a shell would, but expands nothing. A list is taken as it is."""
    if isinstance(value, str):
        try:
            value = shlex.split(value.replace("\\\n", " "))
        except ValueError as error:
            raise ValueError(f"{str(error).lower()}; check the quotes") from error
    if not isinstance(value, list | tuple) or not all(isinstance(word, str | int | float) for word in value):
        raise ValueError('expected a command line in quotes, such as "-t set,get -r 10000"')
    if any("\0" in str(word) for word in value):
        raise ValueError("a command line cannot hold a NUL; write it as \\x00 inside --command")
    return tuple(map(str, value))


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def lower_text(value: Any) -> Any:
    return str(value).strip().lower() if isinstance(value, str | float) else value


Seconds = Annotated[float, BeforeValidator(parse_seconds)]
Size = Annotated[int, BeforeValidator(parse_size)]
Cores = Annotated[tuple[int, ...], BeforeValidator(parse_cores)]
End = Annotated[str, BeforeValidator(parse_end)]
Setup = Annotated[str, BeforeValidator(parse_setup)]
Words = Annotated[tuple[str, ...], BeforeValidator(parse_words)]
Lowered = BeforeValidator(lower_text)
