"""One generator's end of the measured path, on its own machine: its terminator, if any, and how it connects."""

from collections.abc import Mapping
from dataclasses import replace

from respmeter.rig.daemons.certificates import CA, CLIENT_PEM, OPENSSL_CONF, Security
from respmeter.rig.daemons.terminator import Terminator
from respmeter.rig.host.probes import LOOPBACK, Endpoint
from respmeter.rig.preflight.command_line import CommandLine
from respmeter.rig.preflight.provisioning import ProvisionedHost


def address_flags(endpoint: Endpoint, cluster: bool, copies: Mapping[str, str]) -> list[str]:
    flags = ["-h", endpoint.host, "-p", str(endpoint.port), *(["--cluster"] if cluster else [])]
    flags += ["--user", endpoint.user] if endpoint.user else []
    flags += ["--dbnum", str(endpoint.database)] if endpoint.database else []
    trust = ["--cacert", copies.get(endpoint.cacert, endpoint.cacert)] if endpoint.cacert else []
    return flags + (["--tls", *trust] if endpoint.tls else [])


class ClientEnd:
    def __init__(self, provisioned: ProvisionedHost, folder: str, security: Security | None) -> None:
        self.provisioned = provisioned
        self.folder = folder
        self.terminator: Terminator | None = None
        self._security = security

    def install_certificates(self) -> None:
        """The server's key stays on the server's machine."""
        for name in (CA, CLIENT_PEM, OPENSSL_CONF) if self._security else ():
            assert self._security
            self.provisioned.host.write(f"{self.folder}/{name}", self._security.files[name])

    def flags(self, server: Endpoint, cluster: bool, line: CommandLine, copies: Mapping[str, str]) -> list[str]:
        """For a load that takes the measured path to `server`."""
        entry = replace(server, host=LOOPBACK, port=self.terminator.recipe.port) if self.terminator else server
        flags = [*address_flags(entry, cluster, copies), "--ping"]
        security = None if self.terminator else self._security
        if security:
            settings = security.settings
            flags += ["--tls", "--cacert", f"{self.folder}/{CA}", "--verify-name", "--tls-version", settings.version]
            flags += ["--tls-groups", security.groups]
            flags += ["--cert", f"{self.folder}/{CLIENT_PEM}"] if settings.mutual else []
        return flags + line.words(copies, tls=entry.tls or bool(security))
