"""One generator's end of the measured path, on its own machine: its terminator, if any, and how it connects."""

from collections.abc import Sequence
from dataclasses import replace

from respmeter.rig.certificates import CA, CLIENT_PEM, Security
from respmeter.rig.posts import Post
from respmeter.rig.probes import LOOPBACK, Endpoint
from respmeter.rig.terminator import Terminator


def address_flags(endpoint: Endpoint, cluster: bool) -> list[str]:
    flags = ["-h", endpoint.host, "-p", str(endpoint.port), *(["--cluster"] if cluster else [])]
    flags += ["--user", endpoint.user] if endpoint.user else []
    flags += ["--dbnum", str(endpoint.database)] if endpoint.database else []
    return flags + (["--tls", *(["--cacert", endpoint.cacert] if endpoint.cacert else [])] if endpoint.tls else [])


class ClientEnd:
    def __init__(self, post: Post, folder: str, security: Security | None) -> None:
        self.post = post
        self.folder = folder
        self.terminator: Terminator | None = None
        self._security = security

    def install_certificates(self) -> None:
        """The server's key stays on the server's machine."""
        for name in (CA, CLIENT_PEM) if self._security else ():
            assert self._security
            self.post.host.write(f"{self.folder}/{name}", self._security.files[name])

    def flags(self, server: Endpoint, cluster: bool, arguments: Sequence[str]) -> list[str]:
        """For a load that takes the measured path to `server`."""
        entry = replace(server, host=LOOPBACK, port=self.terminator.recipe.port) if self.terminator else server
        flags = [*address_flags(entry, cluster), "--ping"]
        if self._security and not self.terminator:
            settings = self._security.settings
            flags += ["--tls", "--cacert", f"{self.folder}/{CA}", "--verify-name", "--tls-version", settings.version]
            flags += ["--cert", f"{self.folder}/{CLIENT_PEM}"] if settings.mutual else []
        return flags + [word for word in arguments if word != "--tls-resume" or "--tls" in flags]
