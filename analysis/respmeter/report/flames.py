"""Draws the frames of a flame graph."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby

from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from respmeter.report.render import canvas

NARROWEST = 0.004
DEEPEST = 44
CHARACTERS_ACROSS = 205
INCHES_PER_FRAME = 0.125


def draw(
    axes: Axes,
    shares: Mapping[tuple[str, ...], float],
    colour: Callable[[Sequence[str]], ColorType],
    label: Callable[[str], str],
) -> int:
    """`shares` are of the width, by stack. `colour` gets a frame with all below it. Returns the height in frames."""

    def draw_above(stacks: Sequence[tuple[tuple[str, ...], float]], depth: int, left: float) -> int:
        height = depth
        for name, grouped in groupby(stacks, lambda stack: stack[0][depth] if depth < len(stack[0]) else None):
            group = list(grouped)
            width = sum(share for _, share in group)
            if name and width >= NARROWEST and depth < DEEPEST:
                fill = colour(group[0][0][: depth + 1])
                axes.broken_barh([(left, width)], (depth, 1), facecolor=fill, edgecolor="white", linewidth=0.4)
                if (room := int(width * CHARACTERS_ACROSS) - 1) >= 4:
                    axes.text(left + 0.002, depth + 0.45, canvas.label(label(name), room), va="center", fontsize=6)
                height = max(height, draw_above(group, depth + 1, left))
            left += width
        return height

    height = max(draw_above(sorted(shares.items()), 0, 0), 1)
    axes.set(xlim=(0, 1), ylim=(0, height))
    axes.set_axis_off()
    return height
