"""What a terminator is asked to do."""

from dataclasses import dataclass

from respmeter.rig.certificates import Security
from respmeter.rig.programs import Program


@dataclass(frozen=True)
class Tunnel:
    program: Program
    is_client: bool  # takes plain connections and opens TLS ones, not the reverse
    address: str
    port: int
    target_address: str
    target_port: int
    security: Security
    workers: int
    as_root: bool
