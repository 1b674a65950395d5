"""hitch, which works in child processes."""

from respmeter.rig.certificates import CA, CLIENT_PEM, SERVER_PEM
from respmeter.rig.daemon import Recipe
from respmeter.rig.terminators.tunnel import Tunnel


def recipe(tunnel: Tunnel) -> Recipe:
    security = tunnel.security
    lines = [
        f'frontend = "[{tunnel.address}]:{tunnel.port}"',
        f'backend = "[{tunnel.target_address}]:{tunnel.target_port}"',
        # A client needs no certificate, but without one its worker aborts at every connection.
        f'pem-file = "{CLIENT_PEM if tunnel.is_client else SERVER_PEM}"',
        # Otherwise a client's OCSP child aborts and respawns thousands of times a second. The flag cannot say this.
        'ocsp-dir = ""',
        f"tls-protos = {security.protocol}",
        f'ciphers = "{security.cipher}"',
        f'ciphersuites = "{security.suite}"',
        f"workers = {tunnel.workers}",
        "backlog = 4096",
        "syslog = off",
    ]
    if tunnel.as_root:
        lines.append('user = "nobody"')
    if security.settings.mutual and not tunnel.is_client:
        lines += ["client-verify = required", f'client-verify-ca = "{CA}"']
    mode = ["--client"] if tunnel.is_client else []
    return Recipe(
        "hitch", "\n".join(lines) + "\n", lambda file: [tunnel.program.path, *mode, f"--config={file}"], tunnel.port
    )
