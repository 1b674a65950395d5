"""Throwaway certificates, and the one cipher that both ends of every setup are held to."""

from dataclasses import dataclass
from functools import cache

import trustme

from respmeter.scenario.schema import Tls

CA = "ca.crt"
# Each holds a private key and its certificate.
SERVER_PEM = "server.pem"
CLIENT_PEM = "client.pem"

_NAMES = {
    "aes-128-gcm": ("TLS_AES_128_GCM_SHA256", "AES128-GCM-SHA256"),
    "aes-256-gcm": ("TLS_AES_256_GCM_SHA384", "AES256-GCM-SHA384"),
    "chacha20-poly1305": ("TLS_CHACHA20_POLY1305_SHA256", "CHACHA20-POLY1305"),
}


@dataclass(frozen=True)
class Security:
    settings: Tls
    server_name: str
    files: dict[str, str]

    @property
    def protocol(self) -> str:
        return f"TLSv{self.settings.version}"

    @property
    def suite(self) -> str:
        """For TLS 1.3."""
        return _NAMES[self.settings.cipher][0]

    @property
    def cipher(self) -> str:
        """For TLS 1.2."""
        return f"ECDHE-{self.settings.key.upper()}-{_NAMES[self.settings.cipher][1]}"


@cache
def make_security(settings: Tls, server_name: str, server_address: str) -> Security:
    key_type = trustme.KeyType[settings.key.upper()]
    authority = trustme.CA(organization_name="respmeter", key_type=key_type)
    server = authority.issue_cert(server_name, server_address, key_type=key_type)
    client = authority.issue_cert("client.invalid", key_type=key_type)
    blobs = {
        CA: authority.cert_pem,
        SERVER_PEM: server.private_key_and_cert_chain_pem,
        CLIENT_PEM: client.private_key_and_cert_chain_pem,
    }
    return Security(settings, server_name, {name: blob.bytes().decode() for name, blob in blobs.items()})
