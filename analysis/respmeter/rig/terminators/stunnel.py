"""stunnel has a thread per connection, so the number of workers only decides how many cores it gets."""

from respmeter.rig.certificates import CA, CLIENT_PEM, SERVER_PEM
from respmeter.rig.daemon import Recipe
from respmeter.rig.terminators.tunnel import Tunnel


def recipe(tunnel: Tunnel) -> Recipe:
    security = tunnel.security
    lines = [
        "foreground = yes",
        "syslog = no",
        "debug = warning",
        "socket = l:TCP_NODELAY=1",
        "socket = r:TCP_NODELAY=1",
        "[resp]",
        f"client = {'yes' if tunnel.is_client else 'no'}",
        f"accept = {tunnel.address}:{tunnel.port}",
        f"connect = {tunnel.target_address}:{tunnel.target_port}",
        f"sslVersion = {security.protocol}",
        f"ciphers = {security.cipher}",
        f"ciphersuites = {security.suite}",
    ]
    if not tunnel.is_client or security.settings.mutual:
        lines.append(f"cert = {CLIENT_PEM if tunnel.is_client else SERVER_PEM}")
    if tunnel.is_client or security.settings.mutual:
        lines += [f"CAfile = {CA}", "verifyChain = yes"]
    if tunnel.is_client:
        lines.append(f"checkIP = {tunnel.target_address}")
    return Recipe("stunnel", "\n".join(lines) + "\n", lambda file: [tunnel.program.path, file], tunnel.port)
