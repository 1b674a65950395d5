"""Opens the machines that the flags name. Dask is imported only if they name any."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from respmeter.errors import UsageError
from respmeter.rig.host.hosts import Hosts
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.remote.flags import MachineFlags


@contextmanager
def open_hosts(home: Host, flags: MachineFlags) -> Iterator[Hosts]:
    """`home` is this machine, which is the only one unless the flags name others."""
    if not flags.check():
        yield Hosts.alone(home)
        return
    try:
        with warnings.catch_warnings(action="ignore"):  # of deprecations within its libraries
            from respmeter.rig.host.remote import workers
    except ImportError as error:
        raise UsageError(
            f"several machines need Dask, and {error.name} is missing; install respmeter with the extra, as in: "
            "pip install '.[cluster]'"
        ) from error
    with workers.open_hosts(flags) as hosts:
        yield hosts
