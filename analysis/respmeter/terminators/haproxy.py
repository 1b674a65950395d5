"""HAProxy in TCP mode, with a thread for each worker."""

import resource

from respmeter.terminators import TerminatorKind, Tunnel

# Left to itself, HAProxy makes room for as many files as it may open, which in Docker can be a billion.
MOST_FILES = 1 << 17


def _open_files(_printed: str) -> str:
    return str(min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], MOST_FILES))


def _most_connections(tunnel: Tunnel) -> int:
    """Each takes two files. HAProxy keeps some for itself and its threads, and will not start if they do not fit."""
    return (int(tunnel.installation) - 64 - 4 * tunnel.workers) // 2


def _config(tunnel: Tunnel) -> str:
    tls = f" ssl ssl-min-ver {tunnel.protocol} ssl-max-ver {tunnel.protocol}"
    tls += f" ciphers {tunnel.cipher} ciphersuites {tunnel.suite}"
    if not tunnel.is_client or tunnel.mutual:
        tls += f" crt {tunnel.identity_file}"
    if tunnel.is_client or tunnel.mutual:
        tls += f" verify required ca-file {tunnel.ca_file}"
    if tunnel.is_client:
        tls += f" verifyhost {tunnel.server_name}{'' if tunnel.resume else ' no-ssl-reuse'}"
    else:
        tls += f" curves {tunnel.groups}"
    lines = [
        "global",
        f"  nbthread {tunnel.workers}",
        f"  maxconn {_most_connections(tunnel)}",
        "listen resp",
        "  mode tcp",
        "  timeout connect 10s",
        "  timeout client 24h",
        "  timeout server 24h",
        f"  bind {tunnel.address}:{tunnel.port}{'' if tunnel.is_client else tls}",
        f"  server target {tunnel.target_address}:{tunnel.target_port}{tls if tunnel.is_client else ''}",
    ]
    return "\n".join(lines) + "\n"


KIND = TerminatorKind(
    name="haproxy",
    package="haproxy",
    version_flag="-v",
    config=_config,
    arguments=lambda _tunnel, file: ["-db", "-f", file],
    inspect=_open_files,
    scenario="terminators",
    rank=3,
)
