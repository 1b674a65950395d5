"""Starts a server for a moment, to find out what it takes. A version does not tell: many builds are 255.255.255."""

from collections.abc import Iterator
from contextlib import contextmanager

from respmeter.errors import RunError
from respmeter.results.model import SERVER
from respmeter.rig.daemons.daemon import Daemon
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.probes import Endpoint
from respmeter.rig.host.programs import Program
from respmeter.rig.servers import config, preload
from respmeter.scenario.tables.servers import Config

_taken: dict[tuple[Program, str], bool] = {}


@contextmanager
def started(
    host: Host, program: Program, directives: Config, parent: str | None = None, snapshot: str | None = None
) -> Iterator[Daemon]:
    """On loopback, in a folder of its own. It may not be listening yet."""
    folder, port = host.make_folder(parent), host.free_port()
    if snapshot:
        preload.place(host, snapshot, directives, folder)
    daemon = Daemon(host, folder, SERVER, config.recipe(program, directives, folder, port, None), [])
    try:
        yield daemon
    finally:
        daemon.kill()
        host.remove_folder(folder)


def takes(host: Host, program: Program, name: str, value: str) -> bool:
    """Asked once for each build. A failure that is not about the directive is left for the real start to explain."""
    if (program, name) not in _taken:
        with started(host, program, {name: value}) as daemon:
            try:
                daemon.await_port()
                host.ask(Endpoint(daemon.recipe.port), "PING")
                _taken[program, name] = True
            except RunError:
                if name not in daemon.log():
                    return True
                _taken[program, name] = False
    return _taken[program, name]
