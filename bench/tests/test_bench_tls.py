"""TLS: versions, verification, client certificates and the cost of handshakes."""

import shutil
import ssl
import subprocess
import time

import pytest

from bench_driving import threaded, warnings_of
from bench_scripted import answering

BRIEF = "-c 2 -n 10 INCR k"


@pytest.fixture
def context(certificates):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates.server)
    return context


@threaded
@pytest.mark.parametrize(
    ("version", "flag", "cipher"),
    [
        ("1.2", "--tls-ciphers", "ECDHE-ECDSA-AES128-GCM-SHA256"),
        ("1.3", "--tls-ciphersuites", "TLS_CHACHA20_POLY1305_SHA256"),
    ],
)
def test_the_version_and_cipher_asked_for_are_negotiated_and_recorded(bench, server, version, flag, cipher):
    run = bench.run(server.tls_flags, f"--verify-name --tls-version {version} {flag} {cipher} --threads 2 {BRIEF}")
    (start,) = run.records("start")
    assert (start["tls_version"], start["tls_cipher"]) == (f"TLSv{version}", cipher)
    assert start["setup"]["full_handshakes"] == 2
    assert run.summary["ops"] == server.calls("incr") == 10


def test_the_group_asked_for_is_negotiated_and_an_unknown_one_is_refused(bench, server):
    (start,) = bench.run(server.tls_flags, f"--tls-version 1.3 --tls-groups P-521 {BRIEF}").records("start")
    assert start["tls_group"] == "secp521r1"
    assert "--tls-groups P-1" in bench.run(server.tls_flags, f"--tls-groups P-1 {BRIEF}", status=2).stderr


def test_a_certificate_from_an_unknown_authority_is_refused_unless_insecure(bench, server, certificates):
    port = f"-p {server.tls_port} --ssl"
    for trust in ("", f"--cacert {certificates.other_ca}"):
        assert "verification failed" in bench.run(port, f"{trust} {BRIEF}", status=1).stderr
    assert server.calls("incr") == 0
    assert bench.run(port, f"--insecure {BRIEF}").summary["ops"] == 10


def test_authorities_can_come_from_a_folder(bench, server, certificates, tmp_path):
    shutil.copy(certificates.ca, tmp_path)
    subprocess.run(["openssl", "rehash", tmp_path], check=True)
    assert bench.run(f"-p {server.tls_port} --tls", f"--cacertdir {tmp_path} {BRIEF}").summary["ops"] == 10


def test_a_trusted_certificate_for_another_name_is_refused_under_the_system_store(bench, start_server, certificates):
    server = start_server(pem=certificates.misnamed)
    port, system = f"-p {server.tls_port} --tls", {"SSL_CERT_FILE": str(certificates.ca)}
    for host in ("127.0.0.1", "localhost"):
        assert "mismatch" in bench.run(port, f"-h {host} {BRIEF}", env=system, status=1).stderr
    assert bench.run(port, f"--sni other.test {BRIEF}", env=system).summary["ops"] == 10


def test_under_cacert_a_wrong_name_is_a_warning_unless_verify_name_is_given(bench, start_server, certificates):
    server = start_server(pem=certificates.misnamed)
    assert "certificate_name" in warnings_of(bench.run(server.tls_flags, BRIEF).summary)
    assert "mismatch" in bench.run(server.tls_flags, f"--verify-name {BRIEF}", status=1).stderr


def test_sni_carries_the_host_name_or_the_flag_and_never_an_address(bench, scripted, context):
    asked = []
    context.sni_callback = lambda _socket, name, _context: asked.append(name)
    server = scripted(answering(b"+OK\r\n"), wrap=lambda plain: context.wrap_socket(plain, server_side=True))
    for flags in ("-h localhost -4", "--sni cache.test", ""):
        bench.run(server, f"--tls --insecure {flags} -c 1 -n 1 GET k")
    assert asked == ["localhost", "cache.test", None]


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_a_client_certificate_is_sent_and_a_missing_one_is_named(bench, start_server, certificates, version):
    flags = f"{start_server(tls_auth_clients='yes').tls_flags} --tls-version {version}"
    identity = f"--cert {certificates.client_cert} --key {certificates.client_key}"
    assert bench.run(flags, f"{identity} {BRIEF}").summary["ops"] == 10
    assert "--cert" in bench.run(flags, BRIEF, status=1).stderr


def test_a_version_that_the_server_lacks_is_named(bench, start_server):
    server = start_server(tls_protocols="TLSv1.3")
    assert "--tls-version" in bench.run(server.tls_flags, f"--tls-version 1.2 {BRIEF}", status=1).stderr


def test_tls_to_a_plain_port_says_so(bench, server):
    assert "drop --tls" in bench.run(server, f"--tls --insecure --connect-timeout 0.5 {BRIEF}", status=1).stderr


def test_plain_text_to_a_tls_port_says_so(bench, server):
    assert "add --tls" in bench.run(f"-p {server.tls_port}", BRIEF, status=1).stderr


@threaded
@pytest.mark.parametrize("version", ["1.2", "1.3"])
@pytest.mark.parametrize(("flag", "full", "resumed"), [("", 18, 0), ("--tls-resume", 0, 18)])
def test_churn_counts_full_and_resumed_handshakes(bench, server, version, flag, full, resumed):
    summary = bench.run(server.tls_flags, f"--tls-version {version} {flag} --threads 2 -k 0 -c 2 -n 20 PING").summary
    assert (summary["full_handshakes"], summary["resumed_handshakes"]) == (full, resumed)
    assert summary["handshake"]["count"] == summary["connect"]["count"] == 18
    assert server.stat("total_connections_received") == 20


@pytest.mark.parametrize("value", [b"v", bytes(1000)], ids=["one record", "many records"])
def test_many_replies_at_once_and_then_silence_are_all_counted(bench, scripted, context, value):
    replies = b"$%d\r\n%s\r\n" % (len(value), value) * 500
    server = scripted(answering(replies, batch=500), wrap=lambda plain: context.wrap_socket(plain, server_side=True))
    assert bench.run(server, "--tls --insecure -c 1 -P 500 -n 500 GET k").summary["hits"] == 500


def test_slow_handshakes_are_set_up_and_not_latency(bench, scripted, context):
    answered = []

    def slowly(plain):
        time.sleep(0.6)
        answered.append(time.time())
        return context.wrap_socket(plain, server_side=True)

    run = bench.run(scripted(answering(b"+OK\r\n"), wrap=slowly), "--tls --insecure -c 3 -n 30 GET k")
    assert run.records("start")[0]["setup"]["handshake"]["latency_ms"]["max"] > 500
    assert run.summary["began"] > max(answered)
    assert run.summary["latency_ms"]["max"] <= 1002 * run.summary["seconds"]
