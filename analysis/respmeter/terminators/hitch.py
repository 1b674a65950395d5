"""hitch, which works in child processes."""

from respmeter.terminators import TerminatorKind, Tunnel


def _config(tunnel: Tunnel) -> str:
    lines = [
        f'frontend = "[{tunnel.address}]:{tunnel.port}"',
        f'backend = "[{tunnel.target_address}]:{tunnel.target_port}"',
        # A client needs no certificate, but without one its worker aborts at every connection.
        f'pem-file = "{tunnel.identity_file}"',
        # Otherwise a client's OCSP child aborts and respawns thousands of times a second. The flag cannot say this.
        'ocsp-dir = ""',
        f"tls-protos = {tunnel.protocol}",
        f'ciphers = "{tunnel.cipher}"',
        f'ciphersuites = "{tunnel.suite}"',
        f"workers = {tunnel.workers}",
        "backlog = 4096",
        "syslog = off",
    ]
    if tunnel.as_root:
        lines.append('user = "nobody"')
    if tunnel.mutual and not tunnel.is_client:
        lines += ["client-verify = required", f'client-verify-ca = "{tunnel.ca_file}"']
    return "\n".join(lines) + "\n"


KIND = TerminatorKind(
    name="hitch",
    package="hitch",
    version_flag="--version",
    config=_config,
    arguments=lambda tunnel, file: [*["--client"] * tunnel.is_client, f"--config={file}"],
    has_client_certificate=False,
    resumes_under=("TLSv1.2",),
    turn=0.03,
    scenario="tls-matrix",
    rank=2,
)
