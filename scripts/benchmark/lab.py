"""What every measurement is given: programs, cores, a scratch folder, and how long to measure."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from random import Random

import trustme

HOST = "127.0.0.1"


class BenchmarkError(Exception):
    """A measurement could not be made."""


@dataclass(frozen=True)
class Certificates:
    authority: Path
    server: Path


@dataclass(frozen=True)
class Lab:
    build: Path
    generator: Path
    scratch: Path
    cores: tuple[int, ...]
    tools: frozenset[str]
    rounds: int
    seconds: float
    random: Random

    @property
    def server_cores(self) -> tuple[int, ...]:
        return self.cores[:1]

    def client_cores(self, threads: int) -> tuple[int, ...]:
        """A core for each thread, as far as they go without the server's."""
        if len(self.cores) < 2:
            raise BenchmarkError("the server and the client need a core each, and there is only one")
        return self.cores[1 : 1 + threads]

    @cached_property
    def certificates(self) -> Certificates:
        files = Certificates(self.scratch / "authority.pem", self.scratch / "server.pem")
        authority = trustme.CA()
        authority.cert_pem.write_to_path(files.authority)
        authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(files.server)
        return files
