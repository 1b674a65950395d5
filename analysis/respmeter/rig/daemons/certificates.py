"""Throwaway certificates, and the one cipher and group that both ends of every setup are held to."""

from dataclasses import dataclass
from functools import cache

import trustme

from respmeter.scenario.tables.schema import Tls

CA = "ca.crt"
# Each holds a private key and its certificate.
SERVER_PEM = "server.pem"
CLIENT_PEM = "client.pem"
# Stands in for the machine's own, since Redis has no directive for the group of the key exchange.
OPENSSL_CONF = "openssl.cnf"
_CONF_TEXT = """openssl_conf = init
[init]
ssl_conf = ssl
[ssl]
system_default = defaults
[defaults]
Groups = {}
"""

_NAMES = {
    "aes-128-gcm": ("TLS_AES_128_GCM_SHA256", "AES128-GCM-SHA256"),
    "aes-256-gcm": ("TLS_AES_256_GCM_SHA384", "AES256-GCM-SHA384"),
    "chacha20-poly1305": ("TLS_CHACHA20_POLY1305_SHA256", "CHACHA20-POLY1305"),
}
# What OpenSSL calls a group once it is negotiated, where that is not the name that asks for it.
_GROUP_NAMES = {"p-256": "secp256r1", "p-384": "secp384r1", "p-521": "secp521r1"}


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

    @property
    def groups(self) -> str:
        """As OpenSSL takes them, the wanted one first."""
        return _groups(self.settings)

    @property
    def expected(self) -> tuple[str, str, str]:
        """The version, cipher and group that a handshake should end with."""
        cipher = self.suite if self.settings.version == "1.3" else self.cipher
        return self.protocol, cipher, _GROUP_NAMES.get(self.settings.group, self.settings.group)


def _groups(settings: Tls) -> str:
    """TLS 1.2 refuses an ECDSA certificate whose curve is not in the list."""
    for_certificate = ["P-256"] * ((settings.version, settings.key) == ("1.2", "ecdsa"))
    return ":".join(dict.fromkeys([settings.group.upper(), *for_certificate]))


def openssl_environment(folder: str) -> dict[str, str]:
    return {"OPENSSL_CONF": f"{folder}/{OPENSSL_CONF}"}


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
    files = {name: blob.bytes().decode() for name, blob in blobs.items()}
    return Security(settings, server_name, files | {OPENSSL_CONF: _CONF_TEXT.format(_groups(settings))})
