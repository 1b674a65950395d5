"""A setup: what stands at the client's end and at the server's, and how its TLS differs from the scenario's."""

from dataclasses import dataclass

from respmeter.scenario.values import NATIVE, PLAIN


@dataclass(frozen=True)
class Setup:
    client: str
    server: str
    options: tuple[str, ...]

    @classmethod
    def parse(cls, name: str) -> "Setup":
        """From CLIENT-SERVER+OPTION, as it is stored."""
        ends, *options = name.split("+")
        client, _, server = ends.partition("-")
        return cls(client, server, tuple(options))

    @property
    def ends(self) -> tuple[str, str]:
        return self.client, self.server

    @property
    def is_plain(self) -> bool:
        return self.client == PLAIN

    @property
    def has_own_client(self) -> bool:
        """No terminator stands at the client's end."""
        return self.client in (PLAIN, NATIVE)

    @property
    def label(self) -> str:
        alone = self.is_plain or (self.client == self.server == NATIVE and self.options)
        return "+".join([self.server if alone else f"{self.client}-{self.server}", *self.options])
