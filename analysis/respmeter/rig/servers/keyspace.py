"""Looks for a server's keys with SCAN, since Kvrocks's DBSIZE and INFO only repeat the last count it was asked for."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.probes import CommandRefusedError, Endpoint
from respmeter.rig.servers import info

USUAL_DATABASES = 16
MOST_DATABASES = 256
MOST_EMPTY_PAGES = 1000


def _page_sizes(host: Host, endpoint: Endpoint) -> Iterator[int]:
    cursor = "0"
    while True:
        cursor, keys = host.ask(endpoint, "SCAN", cursor, "COUNT", "1000")
        yield len(keys)
        if (cursor := str(cursor)) == "0":
            return


def count_keys(host: Host, endpoint: Endpoint, told: dict[str, str]) -> int:
    """`told` is that server's INFO."""
    count = info.key_count(told)
    if count and "kvrocks_version" not in told:
        return count
    try:
        return sum(_page_sizes(host, endpoint))
    except CommandRefusedError:
        return count


def _database_is_empty(host: Host, endpoint: Endpoint) -> bool:
    pages = _page_sizes(host, endpoint)
    return host.ask(endpoint, "DBSIZE") == 0 and not any(islice(pages, MOST_EMPTY_PAGES)) and next(pages, None) is None


def is_empty(host: Host, endpoint: Endpoint) -> bool:
    """In every database. Raises a RunError if the server will not say."""
    if not _database_is_empty(host, endpoint):
        return False
    try:
        listing = str(host.ask(endpoint, "INFO", "keyspace"))
    except CommandRefusedError:
        listing = ""
    if info.key_count(info.parse_info(listing)):
        return False
    listed = "keyspace" in listing.lower()
    for database in range(USUAL_DATABASES if listed else MOST_DATABASES):
        try:
            host.ask(endpoint, "SELECT", str(database))
        except CommandRefusedError:
            if database:  # there are no more, or a workload could not reach them either
                return True
        else:
            if not _database_is_empty(host, replace(endpoint, database=database)):
                return False
    return listed
