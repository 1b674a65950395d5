"""Two flame graphs on one scale, coloured by the functions that changed between them."""

from collections.abc import Sequence

from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from respmeter.report import flames
from respmeter.report.render import canvas
from respmeter.report.render.document import Plot
from respmeter.stats.attribution import KERNEL
from respmeter.stats.explanation import Explanation

LEAST_RANGE = 0.03  # of the total, so that a small change stays pale
_COLOURS = ListedColormap([colormaps["coolwarm"](step / 100) for step in range(12, 89)])  # light enough to write on


def _figure(found: Explanation) -> Figure:
    """Both are drawn, since the candidate's alone would not show what has gone."""
    baseline, candidate = found.stacks
    changes = {one.name: one.change.value for one in found.functions}
    total = max(sum(baseline.values()), sum(candidate.values()))
    reach = max([LEAST_RANGE * total, *map(abs, changes.values())])
    scale = Normalize(-reach, reach)

    def colour(frames: Sequence[str]) -> tuple[float, float, float, float]:
        return _COLOURS(float(scale(changes.get(frames[-1], 0))))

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
        label="change of the listed functions (ns per operation)",
    )
    return figure


def plot(found: Explanation, name: str, caption: str) -> Plot:
    return canvas.draw(lambda: _figure(found), name, caption)
