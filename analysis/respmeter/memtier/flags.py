"""The table of memtier_benchmark's flags, which also writes the help."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Flag:
    name: str
    value: str  # its name in the help; empty for a switch
    help: str  # for a refused flag, the cause and the remedy
    letter: str = ""


_SECTIONS = {
    "Common": (
        Flag("--server", "HOST", "Host name or address (127.0.0.1); also -h and --host", "s"),
        Flag("--port", "PORT", "Port (6379)", "p"),
        Flag("--authenticate", "[USER:]PASSWORD", "Log in; write :PASSWORD if it holds a colon", "a"),
        Flag("--threads", "N", "Threads (4)", "t"),
        Flag("--clients", "N", "Clients of each thread (50)", "c"),
        Flag("--requests", "N|allkeys", "Requests of each client (10000)", "n"),
        Flag("--test-time", "SECONDS", "Length of the run, in place of -n"),
        Flag("--pipeline", "N", "Requests in flight per client (1)"),
        Flag("--ratio", "SETS:GETS", "Sent in this order, over and over (1:10)"),
        Flag("--data-size", "BYTES", "Size of a value (32)", "d"),
        Flag("--key-maximum", "N", "Last key number (10000000)"),
        Flag("--json-out-file", "FILE", "Write them as memtier's JSON too"),
    ),
    "Server": (
        Flag("--unix-socket", "PATH", "Unix socket, in place of host and port", "S"),
        Flag("--uri", "URI", "redis://user:password@host:port/db, or rediss:// for TLS", "u"),
        Flag("--select-db", "N", "Database (0)"),
        Flag("--protocol", "NAME", "redis, resp2 or resp3 (redis)", "P"),
        Flag("--client-no-touch", "", "Send CLIENT NO-TOUCH on, so that reads leave the eviction order alone"),
        Flag("--ipv4", "", "Use IPv4 addresses only", "4"),
        Flag("--ipv6", "", "Use IPv6 addresses only", "6"),
        Flag("--cluster-mode", "", "Send each key to its slot's node"),
        Flag("--read-preference", "MODE", "primary, secondary, secondaryPreferred or nearest (primary)"),
        Flag("--read-preference-fallback", "MODE", "If secondary finds no replica: error, queue or primary (error)"),
        Flag("--replica-clients", "N", "Accepted with a note: every client uses every replica"),
        Flag("--replicas-per-shard", "N", "The same"),
    ),
    "TLS": (
        Flag("--tls", "", "Connect with TLS"),
        Flag("--cacert", "FILE", "Trust this CA, not the system's"),
        Flag("--cert", "FILE", "Client certificate"),
        Flag("--key", "FILE", "Its private key"),
        Flag("--sni", "NAME", "Name to ask for and verify"),
        Flag("--tls-skip-verify", "", "Verify nothing"),
        Flag("--tls-protocols", "LIST", "TLSv1.2, TLSv1.3 or both"),
    ),
    "Data from a file": (
        Flag("--data-import", "FILE", "Take keys, values and expiries from this CSV file"),
        Flag("--generate-keys", "", "Take no keys from it"),
        Flag("--no-expiry", "", "Set no expiry"),
        Flag("--data-verify", "", "Afterwards, compare the server's values with the file"),
        Flag("--verify-only", "", "Only compare them"),
    ),
    "Load": (
        Flag("--rate-limiting", "N", "Requests per second of each client"),
        Flag("--clients-start", "N", "Clients of each thread at the foot of a staircase"),
        Flag("--clients-step", "N", "Clients that each stair adds to each thread"),
        Flag("--step-duration", "SECONDS", "Length of a stair"),
        Flag("--run-count", "N", "Runs (1)", "x"),
    ),
    "SET and GET": (
        Flag("--key-pattern", "SET:GET", "R uniform, G Gaussian, Z Zipf, S in order, P a part per client (R:R)"),
        Flag("--expiry-range", "LOW-HIGH", "Write with SETEX and this many seconds"),
        Flag("--data-offset", "N", "Use SETRANGE and GETRANGE from this byte"),
        Flag("--multi-key-get", "N", "Read with MGET, up to N keys at a time"),
        Flag("--wait-ratio", "SETS:WAITS", "Send WAIT between the writes"),
        Flag("--num-slaves", "LOW-HIGH", "Replicas that a WAIT asks for (0)"),
        Flag("--wait-timeout", "LOW-HIGH", "Its timeout in milliseconds (0)"),
    ),
    "Other commands": (
        Flag("--command", "TEXT", "Add a command, which may hold __key__ and __data__"),
        Flag("--command-ratio", "N", "Times in a row that the --command before it is sent (1)"),
        Flag("--command-key-pattern", "R|G|Z|S|P", "Key pattern of the --command before it (R)"),
        Flag("--command-is-read", "", "The --command before it follows --read-preference"),
        Flag("--transaction", "", "Give each pass through the commands one key, and so one node"),
        Flag("--scan-incremental-iteration", "", "Follow the cursor of --command 'SCAN 0 ...'"),
        Flag("--scan-incremental-max-iterations", "N", "Start again after N further calls (0, no limit)"),
        Flag("--monitor-input", "FILE", "MONITOR capture for --command __monitor_line1__ or __monitor_line@__"),
        Flag("--monitor-pattern", "S|R", "Take its lines in order or at random (S)"),
    ),
    "Keys and values": (
        Flag("--key-prefix", "TEXT", "Text before a key's number (memtier-)"),
        Flag("--key-minimum", "N", "First key number (0)"),
        Flag("--key-median", "X", "Centre of the Gaussian (the middle key)"),
        Flag("--key-stddev", "X", "Its standard deviation (a sixth of the range)"),
        Flag("--key-zipf-exp", "S", "Key number k has weight 1/k^S (1)"),
        Flag("--data-size-range", "LOW-HIGH", "Sizes from a range"),
        Flag("--data-size-pattern", "R|S", "Take them at random, or by key number (R)"),
        Flag("--data-size-list", "SIZE:WEIGHT,...", "Sizes from a weighted list"),
        Flag("--random-data", "", "Random bytes in place of x", "R"),
        Flag("--randomize", "", "A new seed for each run"),
        Flag("--distinct-client-seed", "", "Clients draw different keys; always so"),
    ),
    "Connections": (
        Flag("--reconnect-interval", "N", "Reconnect each client after N requests"),
        Flag("--reconnect-on-error", "", "Go on after a lost connection"),
        Flag("--max-reconnect-attempts", "N", "Give up when so many of memtier's attempts would have (0, never)"),
        Flag("--reconnect-backoff-factor", "X", "Growth of the pause between those attempts"),
        Flag("--retry-on-error", "", "Send a request again after a passing error or a lost connection"),
        Flag("--max-retries", "N", "Retries of one request (-1, no limit)"),
        Flag("--retry-on", "LIST", "Beginnings of the errors to retry, as in LOADING,BUSY"),
        Flag("--retry-backoff-ms", "N", "Pause before a retry (0)"),
        Flag("--retry-backoff-factor", "X", "Each further pause is this much longer"),
        Flag("--max-retry-queue", "N", "Accepted with a note: --pipeline is the limit"),
        Flag("--connection-stage-timeout", "SECONDS", "For connecting and logging in (5; 0 is none)"),
        Flag("--connection-timeout", "SECONDS", "For connecting (5; 0 is none)"),
        Flag("--thread-conn-start-min-jitter-micros", "N", "Accepted with a note: connecting is not measured"),
        Flag("--thread-conn-start-max-jitter-micros", "N", "The same"),
    ),
    "Live": (
        Flag("--realtime-latencies", "", "Print each second's rate and percentiles on standard error"),
        Flag("--prometheus-port", "PORT", "Serve live metrics at /metrics; 0 takes a free port"),
        Flag("--prometheus-bind-addr", "ADDRESS", "Listen here (127.0.0.1)"),
        Flag("--prometheus-run-label", "NAME=VALUE", "Add this label to them; may be repeated"),
        Flag("--prometheus-latency-buckets", "LIST", "The histogram's bounds, in seconds"),
        Flag("--statsd-host", "HOST", "Send live metrics to this StatsD"),
        Flag("--statsd-port", "PORT", "Its UDP port (8125)"),
        Flag("--statsd-prefix", "TEXT", "First part of their names (memtier)"),
        Flag("--statsd-run-label", "TEXT", "Second part (default)"),
        Flag("--graphite-port", "PORT", "Accepted with a note: no annotations are sent"),
    ),
    "Output": (
        Flag("--out-file", "FILE", "Write the results here, ending in memtier's table", "o"),
        Flag("--hdr-file-prefix", "PREFIX", "Write latency histograms to files whose names begin so"),
        Flag("--failed-keys-file", "FILE", "Add a CSV row for each request that fails for good"),
        Flag("--print-percentiles", "LIST", "Percentiles to print, as in 50,99,99.99"),
        Flag("--hide-histogram", "", "Leave the histogram out of the JSON; none is ever printed"),
        Flag("--print-all-runs", "", "Put every run in the JSON; all are always printed"),
        Flag("--command-stats-breakdown", "command|line", "Results by name, or for each --command (command)"),
        Flag("--command-miss-tracking", "auto|off", "Hits and misses of --command in the table and the JSON (auto)"),
        Flag("--miss-rate-threshold", "PERCENT", "Warn if more of a command's lookups miss"),
        Flag("--show-config", "", "List the settings on standard error first"),
        Flag("--debug", "", "Accepted with a note: requests are not logged", "D"),
        Flag("--cpu-warn-threshold", "PERCENT", "Accepted with a note: the threshold is 90"),
        Flag("--latency-window", "N", "Accepted with a note: the window is a second"),
        Flag("--version", "", "Print the generator's version", "v"),
        Flag("--help", "", "Print this help"),
    ),
}

OWN = (
    Flag("--print-command", "", "Print the respmeter-bench command line and run nothing"),
    Flag("--print-table", "", "Print memtier's table of Sets, Gets and Totals in place of the results"),
    Flag("--allow-errors", "", "Exit with 0 despite error replies"),
)


REFUSED = (
    Flag("--client-stats", "FILE", "results are not kept per client; `respmeter bench --json FILE` has them over time"),
    Flag("--read-server", "HOST:PORT", "replicas are found only in a cluster; start a second run against the replica"),
)

SUPPORTED = tuple(flag for section in _SECTIONS.values() for flag in section)


def _help_line(flag: Flag) -> str:
    column = 34
    spelling = f"  {f'-{flag.letter},' if flag.letter else '   '} {flag.name} {flag.value}".rstrip()
    if len(spelling) >= column:
        return f"{spelling}\n{'':{column}}{flag.help}"
    return f"{spelling:{column}}{flag.help}"


HELP = (
    "Usage: respmeter memtier [FLAGS]\n\n"
    "Runs respmeter-bench on a memtier_benchmark command line. Defaults are in brackets.\n"
    + "".join(
        f"\n{title}:\n" + "".join(f"{_help_line(flag)}\n" for flag in section)
        for title, section in {**_SECTIONS, "Not in memtier_benchmark": OWN}.items()
    )
    + "\nAny other flag of memtier_benchmark is refused by name.\n"
    + "\nExamples:\n"
    + "  respmeter memtier -p 7000 --ratio 1:10 --test-time 10\n"
    + "  respmeter memtier -p 7000 -t 2 -c 25 --pipeline 16 -d 100\n"
)
