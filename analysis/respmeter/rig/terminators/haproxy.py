"""HAProxy in TCP mode, with a thread for each worker."""

from respmeter.rig.certificates import CA, CLIENT_PEM, SERVER_PEM
from respmeter.rig.daemon import Recipe
from respmeter.rig.terminators.tunnel import Tunnel


def recipe(tunnel: Tunnel) -> Recipe:
    security = tunnel.security
    tls = f" ssl ssl-min-ver {security.protocol} ssl-max-ver {security.protocol}"
    tls += f" ciphers {security.cipher} ciphersuites {security.suite}"
    if not tunnel.is_client or security.settings.mutual:
        tls += f" crt {CLIENT_PEM if tunnel.is_client else SERVER_PEM}"
    if tunnel.is_client or security.settings.mutual:
        tls += f" verify required ca-file {CA}"
    if tunnel.is_client:
        tls += f" verifyhost {security.server_name}"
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
    return Recipe(
        "haproxy", "\n".join(lines) + "\n", lambda file: [tunnel.program.path, "-db", "-f", file], tunnel.port
    )
