"""nginx with its stream module, which works in child processes."""

from respmeter.rig.certificates import CA, CLIENT_PEM, SERVER_PEM
from respmeter.rig.daemon import Recipe
from respmeter.rig.terminators.tunnel import Tunnel


def _tls_directives(tunnel: Tunnel) -> list[str]:
    security = tunnel.security
    prefix, identity = ("proxy_ssl", CLIENT_PEM) if tunnel.is_client else ("ssl", SERVER_PEM)
    names = [
        f"protocols {security.protocol}",
        f"ciphers {security.cipher}",
        f"conf_command Ciphersuites {security.suite}",
    ]
    if not tunnel.is_client or security.settings.mutual:
        names += [f"certificate {identity}", f"certificate_key {identity}"]
    if tunnel.is_client:
        names += ["verify on", f"trusted_certificate {CA}", f"name {security.server_name}"]
    elif security.settings.mutual:
        names += ["verify_client on", f"client_certificate {CA}"]
    return [*(["proxy_ssl on"] if tunnel.is_client else []), *(f"{prefix}_{name}" for name in names)]


def recipe(tunnel: Tunnel) -> Recipe:
    main = [f'load_module "{tunnel.program.module}"'] if tunnel.program.module else []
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
    config += "stream {\n  server {\n" + "".join(f"    {line};\n" for line in server) + "  }\n}\n"
    return Recipe(
        "nginx", config, lambda file: [tunnel.program.path, "-e", "stderr", "-p", "./", "-c", file], tunnel.port
    )
