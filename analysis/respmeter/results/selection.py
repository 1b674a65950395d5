"""Chooses measurements by their labels."""

from collections.abc import Mapping, Sequence

from respmeter.errors import UsageError
from respmeter.results.measurement import Measurement


def select(measurements: Sequence[Measurement], wanted: Mapping[str, str | None]) -> Sequence[Measurement]:
    """`wanted` is by the name of a label, which is also that of its flag. None takes any."""
    for key, name in wanted.items():
        names = [str(each.labels[key] or "") for each in measurements]
        if name is not None:
            if name not in names:
                known = ", ".join(map(repr, sorted(set(filter(None, names))))) or "none"
                raise UsageError(f"--{key}: there is no {name!r}; this result has {known}")
            measurements = [each for each, its_name in zip(measurements, names, strict=True) if its_name == name]
    return measurements
