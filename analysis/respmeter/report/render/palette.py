"""A colour for each variant."""

from collections.abc import Sequence
from itertools import cycle

# A setup keeps its colour everywhere. The first three are the published study's.
SETUP_COLOURS = {
    "plain-plain": "#d62728",
    "native-native": "#1f77b4",
    "native-stunnel": "#ff7f0e",
    "native-hitch": "#2ca02c",
    "stunnel-native": "#17becf",
    "stunnel-stunnel": "#8c564b",
    "stunnel-hitch": "#9467bd",
    "hitch-native": "#393b79",
    "hitch-stunnel": "#b5a300",
    "hitch-hitch": "#e377c2",
    "native-haproxy": "#7b3294",
    "native-nginx": "#4d4d4d",
}


def colours(setups: Sequence[str]) -> list[str]:
    """For the variants' setups, in order. Where a setup comes twice, as with several servers, colours go by place."""
    fixed = SETUP_COLOURS if len(set(setups)) == len(setups) else {}
    spare = cycle(
        [colour for setup, colour in SETUP_COLOURS.items() if setup not in fixed or setup not in setups] or ["#999999"]
    )
    return [fixed.get(setup) or next(spare) for setup in setups]
