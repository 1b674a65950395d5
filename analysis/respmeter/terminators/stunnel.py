"""stunnel has a thread per connection, so the number of workers only decides how many cores it gets."""

from respmeter.terminators import TerminatorKind, Tunnel


def _config(tunnel: Tunnel) -> str:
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
        f"sslVersion = {tunnel.protocol}",
        f"ciphers = {tunnel.cipher}",
        f"ciphersuites = {tunnel.suite}",
        f"curves = {tunnel.groups}",
    ]
    if not tunnel.is_client or tunnel.mutual:
        lines.append(f"cert = {tunnel.identity_file}")
    if tunnel.is_client or tunnel.mutual:
        lines += [f"CAfile = {tunnel.ca_file}", "verifyChain = yes"]
    if tunnel.is_client:
        lines.append(f"checkIP = {tunnel.target_address}")
    if tunnel.is_client and not tunnel.resume:
        lines.append("sessionResume = no")
    return "\n".join(lines) + "\n"


KIND = TerminatorKind(
    name="stunnel",
    package="stunnel4",
    version_flag="-version",
    config=_config,
    arguments=lambda _tunnel, file: [file],
    turn=0.03,
    remembers_connections=True,
    # It calls mallopt(M_MMAP_THRESHOLD, 4096), and OpenSSL's buffers are larger.
    page_fault_advice="It maps fresh memory for each buffer that its heaps have no room for, which begins at about 16 "
    "connections for each core of its machine. MALLOC_MMAP_MAX_=0 in its environment stops that.",
    scenario="tls-matrix",
    rank=1,
)
