"""TLS terminators. Each is a module with a `recipe` function."""

from collections.abc import Callable

from respmeter.rig.daemon import Recipe
from respmeter.rig.terminators import haproxy, hitch, nginx, stunnel
from respmeter.rig.terminators.tunnel import Tunnel

RECIPES: dict[str, Callable[[Tunnel], Recipe]] = {
    "stunnel": stunnel.recipe,
    "hitch": hitch.recipe,
    "haproxy": haproxy.recipe,
    "nginx": nginx.recipe,
}
