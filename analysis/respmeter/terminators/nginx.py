"""nginx with its stream module, which works in child processes."""

import re
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.terminators import TerminatorKind, Tunnel


def _inspect(printed: str) -> str:
    version = re.search(r"/(\d+)\.(\d+)\.(\d+)", printed)
    if version and tuple(map(int, version.groups())) < (1, 19, 5):
        raise UsageError(
            f"nginx {version[0][1:]} is too old to be given a TLS 1.3 cipher or a log of its own; "
            "install 1.19.5 or later, as in Ubuntu 24.04, Debian 12 or nginx.org's packages"
        )
    return _stream_module(printed)


def _stream_module(build_options: str) -> str:
    """The file to load. Empty where it is built in."""
    if re.search(r"--with-stream(\s|$)", build_options):
        return ""
    folder = re.search(r"--modules-path=(\S+)", build_options)
    if not folder or not (module := Path(folder[1], "ngx_stream_module.so")).exists():
        raise UsageError("nginx lacks its stream module; install it with: sudo apt-get install libnginx-mod-stream")
    return str(module)


def _tls_directives(tunnel: Tunnel) -> list[str]:
    prefix = "proxy_ssl" if tunnel.is_client else "ssl"
    names = [
        f"protocols {tunnel.protocol}",
        f"ciphers {tunnel.cipher}",
        f"conf_command Ciphersuites {tunnel.suite}",
        f"conf_command Groups {tunnel.groups}",
    ]
    if not tunnel.is_client or tunnel.mutual:
        names += [f"certificate {tunnel.identity_file}", f"certificate_key {tunnel.identity_file}"]
    if tunnel.is_client:
        names += ["verify on", f"trusted_certificate {tunnel.ca_file}", f"name {tunnel.server_name}"]
        names.append(f"session_reuse {'on' if tunnel.resume else 'off'}")
    elif tunnel.mutual:
        names += ["verify_client on", f"client_certificate {tunnel.ca_file}"]
    return [*(["proxy_ssl on"] if tunnel.is_client else []), *(f"{prefix}_{name}" for name in names)]


def _config(tunnel: Tunnel) -> str:
    main = [f'load_module "{tunnel.installation}"'] if tunnel.installation else []
    main += [
        "daemon off",
        f"pid nginx-{tunnel.port}.pid",
        "error_log stderr warn",
        f"worker_processes {tunnel.workers}",
    ]
    # Without reuseport, one worker takes nearly all the connections.
    listen = f"listen {tunnel.address}:{tunnel.port} backlog=4096 reuseport{'' if tunnel.is_client else ' ssl'}"
    server = [
        listen,
        f"proxy_pass {tunnel.target_address}:{tunnel.target_port}",
        "proxy_timeout 24h",
        *_tls_directives(tunnel),
    ]
    config = "".join(f"{line};\n" for line in main) + "events { worker_connections 16384; }\n"
    return config + "stream {\n  server {\n" + "".join(f"    {line};\n" for line in server) + "  }\n}\n"


KIND = TerminatorKind(
    name="nginx",
    package="nginx libnginx-mod-stream",
    version_flag="-V",
    config=_config,
    arguments=lambda _tunnel, file: ["-e", "stderr", "-p", "./", "-c", file],
    inspect=_inspect,
    turn=0.03,
    scenario="terminators",
    rank=4,
)
