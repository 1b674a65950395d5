import contextlib
import socket

import pytest

pytest.register_assert_rewrite("bench_driving", "bench_servers")

from bench_driving import Bench  # noqa: E402
from bench_scripted import Scripted  # noqa: E402
from bench_servers import Certificates, Server  # noqa: E402


@pytest.fixture(params=["plain", "asan"])
def flavour(request):
    return request.param


@pytest.fixture
def bench(flavour, tmp_path):
    with contextlib.closing(Bench(flavour, tmp_path)) as bench:
        yield bench


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="session")
def shared_server(certificates):
    with contextlib.closing(Server(certificates)) as server:
        yield server


@pytest.fixture
def server(shared_server):
    """Empty, with its statistics at zero. A test that changes more than data uses start_server."""
    shared_server.client.client_kill_filter(_type="normal", skipme=True)
    shared_server.reset()
    return shared_server


@pytest.fixture
def start_server(certificates):
    with contextlib.ExitStack() as stack:
        yield lambda **config: stack.enter_context(contextlib.closing(Server(certificates, **config)))


@pytest.fixture
def scripted():
    with contextlib.ExitStack() as stack:
        yield lambda *script, **how: stack.enter_context(contextlib.closing(Scripted(*script, **how)))


@pytest.fixture
def closed_port():
    """Bound and not listening, so that it refuses connections and nothing else can take it."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
