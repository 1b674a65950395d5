"""What memtier's flags become, and which are refused."""

import re
import shlex

import pytest

from paths import ROOT
from respmeter.errors import UsageError
from respmeter.memtier import HELP, translate, wants_help
from respmeter.memtier.flags import OWN, REFUSED, SUPPORTED

STAIRS = "--clients-start 2 --clients-step 3 --step-duration 5"


def translated(text):
    return translate(shlex.split(text))


def native(text):
    return shlex.join(translated(text).arguments)


def test_no_flags_give_memtiers_defaults_and_no_address():
    assert native("") == (
        "--threads 4 -c 200 -n 10000 --per-client --timeout 0 --key-prefix memtier- --key-min 0 --key-max 10000000 "
        "-d 32 --data-fill x --seed 0 --in-order --command 'SET __key__ __data__' --command 'GET __key__' --weight 10"
    )


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (
            "--hide-histogram --tls --cert=C --key=K --cacert=CA -s HOST --threads=32",
            "-h HOST --cacert CA --cert C --key K --tls --threads 32 -c 1600",
        ),
        ("-h a -p 7 -6 -4", "-h a -p 7 -4"),
        ("-S r.sock", "-s r.sock"),
        ("-a secret", "-a secret"),
        ("-a ann:se:cret", "--user ann -a se:cret"),
        ("-a :se:cret", "-a se:cret"),
        ("-p 1 -u rediss://ann:a%20b@[::1]:7/3", "-h ::1 -p 7 --tls --user ann -a 'a b' --dbnum 3"),
        ("-P resp3 --select-db 2", "--dbnum 2 -3"),
        ("--cluster-mode --select-db 1", "--dbnum 1"),
        ("--tls --tls-skip-verify --tls-protocols tlsv1,TLSv1.2", "--tls --insecure --tls-version 1.2"),
        ("--cluster-mode", "--cluster"),
        ("--cluster-mode --read-preference secondary", "--rfr yes"),
        ("--cluster-mode --read-preference secondary --read-preference-fallback primary", "--rfr prefer"),
        ("--cluster-mode --read-preference secondaryPreferred", "--rfr prefer"),
        ("--cluster-mode --read-preference nearest", "--rfr nearest"),
        ("--cluster-mode --select-db 1", "--cluster --dbnum 1"),
        ("-u redis://a%40b:p%2Fw%3A%25%@host", "--user a@b -a p/w:%%"),
        ("-u redis://p%3Aw@host", "-a p:w"),
        ("-t 600 -c 1", "--threads 600 -c 600"),
        ("--connection-timeout 0 --connection-stage-timeout 7", "--connect-timeout 7"),
        ("--reconnect-on-error --max-reconnect-attempts 3 --reconnect-backoff-factor 2", "--reconnect-for 14"),
        (
            "--retry-on-error --max-retries 3 --retry-on=-OOM,BUSY --retry-backoff-ms 5 --retry-backoff-factor 1.5",
            "--retries 3 --retry-on OOM,BUSY --retry-delay 5ms --retry-backoff 1.5",
        ),
        ("--miss-rate-threshold 0.00001", "--miss-warning 0.00001"),
        ("--client-no-touch", "--no-touch"),
        ("--command A --command-is-read --command B", "--command A --command-reads --command B"),
        ("--reconnect-interval 5 --reconnect-on-error", "--reconnect-every 5 --reconnect"),
        ("--connection-timeout 0", "--connect-timeout 0"),
        ("-t 2 -c 3 --test-time 9 --pipeline 4", "--threads 2 -c 6 --duration 9 -P 4 --sliding"),
        ("-t 2 -c 3 --rate-limiting 10", "--rps 60"),
        (f"-t 2 -c 10 {STAIRS} --test-time 60", "--ramp-clients 4 --ramp-step 6 --ramp 15"),
        (f"-t 2 -c 10 {STAIRS} --test-time 15", "--ramp 15.001"),
        ("-n allkeys --key-minimum 1 --key-maximum 1000 --key-pattern P:P", "-n 5"),
        ("-n allkeys --key-maximum 1000 --key-pattern P:P", "-n 6"),
        ("-n allkeys --key-minimum 1 --key-maximum 1000", "-n 999"),
        ("-n 5 --key-pattern P:P", "--key-max 10000199"),
        ("--key-pattern S:R", "'SET __key__ __data__' --command-keys per-client --command 'GET __key__' --weight 10"),
        ("--key-pattern Z:Z --key-zipf-exp 1.5", "--key-min 1 --key-max 10000000 --zipf-exponent 1.5"),
        ("--key-pattern Z:Z --key-minimum 50", "--zipf-first-rank 50"),
        ("--key-pattern G:G --key-maximum 60 --key-median 20", "--key-mean 19.5 --key-stddev 10.0"),
        ("--key-prefix ''", "--key-prefix ''"),
        ("-R --randomize --allow-errors", "-d 32 --random-data --allow-errors"),
        ("--data-size-range 9-2 --data-size-pattern S", "-d 2-9 --size-by-key"),
        ("--data-size-range 9-9 --data-size-pattern S", "-d 9-9 --data-fill"),
        ("--data-size-list 8:3,9:0,64:1", "-d 8:3,64:1"),
        ("--expiry-range 0-60", "'SETEX __key__ __int:1-60__ __data__'"),
        ("--data-offset 4", "'SETRANGE __key__ 4 __data__' --command 'GETRANGE __key__ 4 -1'"),
        ("--ratio 0:5 --multi-key-get 2", "'MGET __key__ __key__' --weight 2 --command 'MGET __key__'"),
        ("--ratio 1:0 --wait-ratio 3:1 --num-slaves 1-2", "--weight 4 --command 'WAIT __int:1-2__ 0'"),
        (
            "--command A --command-ratio 0 --command B --command-ratio 2 --command C",
            "--in-order --command B --weight 2",
        ),
        ("--command 'scan 0 COUNT 5' --scan-incremental-iteration", "--command 'scan __cursor__ COUNT 5'"),
        ("--monitor-input m.txt --command __monitor_line@__", "--replay m.txt"),
        ("-v", "--version"),
    ],
)
def test_a_flag_keeps_its_meaning(given, expected):
    assert f" {expected} " in f" {native(given)} "


@pytest.mark.parametrize("given", ["-Rc7", "-R -c 7", "--random-d --clients=7", "-c 1 --clients 7 -R", "-Rc7 -- -c 9"])
def test_flags_are_read_as_getopt_long_reads_them(given):
    assert native(given) == native("--random-data --clients 7")


def test_flags_for_the_caller_stay_out_of_the_native_line():
    result = translated("-x 3 -o out.txt --print-command --print-percentiles 50,99.99")
    assert (result.runs, result.out_file, result.print_only, result.percentiles) == (3, "out.txt", True, (50, 99.99))
    assert result.arguments == translated("").arguments


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("--nope", "--nope: unknown"),
        ("-Rz", "-z: unknown"),
        ("--key-m 1", "--key-maximum, --key-median, --key-minimum"),
        ("--tls=1", "--tls: takes no value"),
        ("-c", "--clients: needs a value"),
        ("-c 0", "--clients: expected"),
        ("-n 1e3", "--requests: expected"),
        ("-p 65536", "--port: expected"),
        ("-n 1 --test-time 1", "--requests and --test-time"),
        ("-S a -p 1", "--unix-socket and --port"),
        ("-P memcache_text", "--protocol: memcache"),
        ("--tls-protocols TLSv1.1", "--tls-protocols"),
        ("--read-preference replica", "--read-preference: expected"),
        ("--read-preference nearest --transaction", "runs on its primary"),
        ("--ratio 0:0", "--ratio: expected"),
        ("--key-pattern P:R", "--key-pattern: expected"),
        ("--key-minimum 5 --key-maximum 4", "--key-minimum"),
        ("--key-pattern Z:Z --key-zipf-exp nan", "--key-zipf-exp"),
        ("--key-pattern G:G --key-maximum 9 --key-median 10", "--key-median"),
        ("-d 1 --data-size-range 1-2", "--data-size and --data-size-range"),
        ("--data-size-list 8", "--data-size-list"),
        ("--data-offset 1 --expiry-range 1-2", "--data-offset and --expiry-range"),
        ("--multi-key-get 3 --key-pattern S:S", "a multiple of 3"),
        ("--wait-ratio 1:1 --key-pattern S:S", "--wait-ratio"),
        ("--wait-ratio 999999999:1", "repeats too rarely"),
        ("--wait-ratio 1:1 --ratio 0:1", "no SET"),
        ("--clients-start 1", "add --clients-step and --step-duration and --test-time"),
        (f"{STAIRS} --test-time 9 -c 2", "--clients-start"),
        (f"{STAIRS} --test-time 9 --rate-limiting 1", "--rate-limiting is not supported"),
        ("--command-ratio 2", "no --command comes before"),
        ("--command PING --ratio 1:1", "--command-ratio"),
        ("--command PING --command-ratio 0", "nothing would be sent"),
        ("--command A --command-key-pattern P --command B", "give it to each"),
        ("--command ''", "empty"),
        ("--command 'GET \"a'", "quote"),
        ("--command 'SET k x__data__'", "an argument of its own"),
        ("--command __key__", "command's name"),
        ("--command 'SCAN 05' --scan-incremental-iteration", "SCAN 0"),
        ("--command 'SCAN 0' --scan-incremental-iteration --pipeline 2", "drop --pipeline"),
        ("--command __monitor_line1__", "add --monitor-input"),
        ("--command __monitor_line1__ --monitor-input no/such/file", "cannot read"),
        ("--command 'HSCAN __key__ 0' --scan-incremental-iteration", "a fixed key"),
        ("--max-retries -2", "--max-retries: expected"),
        ("--miss-rate-threshold nan", "--miss-rate-threshold: expected"),
        ("--command-miss-tracking on", "auto, off"),
        ("-u redis://a%3Ab:c@host", "%3A"),
        ("--command-stats-breakdown row", "command or line"),
        ("--command-is-read --command PING", "no --command comes before it"),
        ("--print-percentiles 50,101", "--print-percentiles"),
        *((f"{flag.name} 1", f"{flag.name} is not supported") for flag in REFUSED),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(given, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        translated(given)


@pytest.mark.parametrize("given", ["-u http://ann:secret@host", "--password=secret"])
def test_a_refusal_does_not_show_a_password(given):
    with pytest.raises(UsageError) as caught:
        translated(given)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("given", "note"),
    [
        ("-c 2", "--distinct-client-seed"),
        ("--rate-limiting 1", "when a request was due"),
        ("--thread-conn-start-max-jitter-micros 9", "no pause"),
        ("--command PING --expiry-range 1-2", "--expiry-range has no effect"),
        ("--key-pattern P:P --key-maximum 9 -c 50", "keeps within --key-maximum"),
        ("--command GET key", "belong to no flag"),
    ],
)
def test_a_difference_leaves_one_note(given, note):
    assert translated("-t 1 -c 1").notes == ()
    (only,) = translated(f"-t 1 -c 1 {given}").notes
    assert note in only


def test_lines_of_a_capture_can_be_picked_or_drawn(tmp_path):
    capture = tmp_path / "capture.txt"
    capture.write_text('OK\n1.0 [0 a:1] "GET" "k"\r\n1.1 [0 a:1] "SET" "k" "a b"\n1.2 [0 a:1] "GET" "k"\n')
    source = f"--monitor-input {capture} --command"
    assert native(f"{source} __monitor_line2__").endswith("""--seed 0 --command 'SET k "a b"'""")
    assert native(f"{source} __monitor_line@__ --monitor-pattern r").endswith(
        """--seed 0 --command 'GET k' --weight 2 --command 'SET k "a b"'"""
    )
    with pytest.raises(UsageError, match="to __monitor_line3__"):
        translated(f"{source} __monitor_line4__")


@pytest.mark.parametrize(
    ("given", "expected"),
    [("--help", True), ("-c 1 --hel", True), ("-h", True), ("--nope --help", True), ("-a --help", False), ("", False)],
)
def test_help_is_asked_for_by_a_flag_not_by_a_value(given, expected):
    assert wants_help(shlex.split(given)) is expected


def test_the_help_and_the_manual_name_every_flag():
    manual = (ROOT / "docs" / "memtier.md").read_text()
    assert {flag.name for flag in SUPPORTED + OWN} <= set(re.findall(r"--[a-z0-9-]+", HELP))
    assert {flag.name for flag in SUPPORTED + OWN + REFUSED} <= set(re.findall(r"--[a-z0-9-]+", manual))
