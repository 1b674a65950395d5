"""Asks a prepared server whether it has what a capture takes for granted, before any of the capture is sent."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from respmeter.errors import RunError
from respmeter.results.generator.description import Description, Need
from respmeter.results.model import ResultWarning
from respmeter.rig.host.probes import CommandRefusedError
from respmeter.rig.servers.backend import Backend

# A cache misses in real life too, so only a server with next to none of the keys is said to lack the data.
LEAST_SHARE_OF_KEYS = 0.1


def _answers(backend: Backend, need: Need, *command: str) -> list[Any]:
    """Of the primaries that tell. In a cluster the others turn a key away, and a proxy or an ACL may refuse."""
    answers = []
    for endpoint in backend.primaries:
        try:
            answers.append(backend.host.ask(replace(endpoint, database=endpoint.database or need.database), *command))
        except CommandRefusedError as error:
            if "no such key" in str(error):
                answers.append([])
    return answers


def _lacks_script(backend: Backend, script: Need) -> bool:
    return [0] in _answers(backend, script, "SCRIPT", "EXISTS", script.name)


def _lacks_group(backend: Backend, group: Need) -> bool:
    told = _answers(backend, group, "XINFO", "GROUPS", group.stream)
    return (
        group.name.isascii()
        and group.stream.isascii()
        and any(group.name not in (fields[1] for fields in groups) for groups in told)
    )


def _lacks_data(backend: Backend, keys: Sequence[Need]) -> bool:
    found = [answer for key in keys for answer in _answers(backend, key, "EXISTS", key.name)]
    return sum(found) < LEAST_SHARE_OF_KEYS * len(found)


def _lacks(backend: Backend, test: Description) -> Iterator[str]:
    for script in test.needs.scripts:
        if _lacks_script(backend, script):
            yield f"the script {script.name}: give its file with --script, as the application sends it"
    for group in test.needs.groups:
        if _lacks_group(backend, group):
            yield f"the group {group.name} of {group.stream}: add --rdb, or XGROUP CREATE to init_commands"


IN_SNAPSHOT = ("replay_groups", "replay_data")  # the warnings that a look at the data can settle


def is_met(backend: Backend, test: Description, warning: ResultWarning) -> bool:
    """Whether the server has what the generator warned that it might lack."""
    if warning.name == "replay_groups":
        return not any(_lacks_group(backend, group) for group in test.needs.groups)
    return warning.name == "replay_data" and not _lacks_data(backend, test.needs.keys)


def check(backend: Backend, tests: Sequence[Description]) -> list[ResultWarning]:
    """Raises RunError for what would only be answered with errors, and returns the warnings that hold."""
    warnings = []
    for test in tests:
        if not test.allow_errors and (lack := next(_lacks(backend, test), None)):
            raise RunError(f"the capture would meet errors, since the server lacks {lack}")
        warnings += [
            warning
            for warning in test.warnings
            if warning.name == "replay_stale_ids"
            or (warning.name == "replay_data" and _lacks_data(backend, test.needs.keys))
        ]
    return warnings
