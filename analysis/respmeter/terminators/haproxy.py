"""HAProxy in TCP mode, with a thread for each worker."""

from respmeter.terminators import TerminatorKind, Tunnel


def _config(tunnel: Tunnel) -> str:
    tls = f" ssl ssl-min-ver {tunnel.protocol} ssl-max-ver {tunnel.protocol}"
    tls += f" ciphers {tunnel.cipher} ciphersuites {tunnel.suite}"
    if not tunnel.is_client or tunnel.mutual:
        tls += f" crt {tunnel.identity_file}"
    if tunnel.is_client or tunnel.mutual:
        tls += f" verify required ca-file {tunnel.ca_file}"
    if tunnel.is_client:
        tls += f" verifyhost {tunnel.server_name}"
    lines = [
        "global",
        f"  nbthread {tunnel.workers}",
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
    scenario="terminators",
    rank=3,
)
