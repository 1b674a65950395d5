"""Two flame graphs on one scale, coloured by how each function's own time differs between them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from respmeter.report import flames
from respmeter.report.render import canvas
from respmeter.report.render.document import Plot
from respmeter.stats.attribution import KERNEL, Stack

LEAST_RANGE = 0.03  # of the total, so that noise stays pale
_COLOURS = ListedColormap([colormaps["coolwarm"](step / 100) for step in range(12, 89)])  # light enough to write on


def _figure(baseline: Mapping[Stack, float], candidate: Mapping[Stack, float]) -> Figure:
    """Both are drawn, since the candidate's alone would not show what has gone. Costs are in ns per operation."""
    changes: dict[str, float] = defaultdict(float)
    for sign, stacks in ((-1, baseline), (1, candidate)):
        for stack, cost in stacks.items():
            changes[stack[-1]] += sign * cost
    total = max(sum(baseline.values()), sum(candidate.values()))
    reach = max(LEAST_RANGE * total, *map(abs, changes.values()))
    scale = Normalize(-reach, reach)

    def colour(frames: Sequence[str]) -> tuple[float, float, float, float]:
        return _COLOURS(float(scale(changes[frames[-1]])))

    figure = canvas.new_figure(1)
    panels, heights = figure.subplots(2), []
    for axes, title, stacks in zip(panels, ("Baseline", "Candidate"), (baseline, candidate), strict=True):
        shares = {stack: cost / total for stack, cost in stacks.items()}
        heights.append(flames.draw(axes, shares, colour, lambda name: name.removesuffix(KERNEL)))
        axes.set_title(title, loc="left")
    panels[0].get_gridspec().set_height_ratios(heights)
    figure.set_figheight(flames.INCHES_PER_FRAME * sum(heights) + 1.4)
    figure.colorbar(
        ScalarMappable(scale, _COLOURS),
        ax=panels,
        location="bottom",
        shrink=0.5,
        aspect=40,
        pad=0.02,
        label="change of the function's own time (ns per operation)",
    )
    return figure


def plot(baseline: Mapping[Stack, float], candidate: Mapping[Stack, float], name: str, caption: str) -> Plot:
    return canvas.draw(lambda: _figure(baseline, candidate), name, caption)
