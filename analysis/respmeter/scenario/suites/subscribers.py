"""Turns the command lines of a suite's subscribing tools into the generator's flags."""

import argparse
from collections.abc import Callable, Sequence
from typing import NoReturn


class _Parser(argparse.ArgumentParser):
    """Go's flags: one dash or two."""

    def __init__(self, **defaults: int | str | None) -> None:
        super().__init__(add_help=False, allow_abbrev=False)
        for key, default in defaults.items():
            name = key.replace("_", "-")
            kind = str if isinstance(default, str) else int
            self.add_argument(f"-{name}", f"--{name}", dest=key, type=kind, default=default)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}; respmeter's subscribers cannot stand in for that, so remove or correct it")


def _pubsub(words: Sequence[str]) -> list[object]:
    parser = _Parser(
        clients=None, subscribers_per_channel=1, channel_minimum=1, channel_maximum=100, subscriber_prefix="channel-",
        mode="subscribe", min_number_channels_per_subscriber=1, max_number_channels_per_subscriber=1,
        test_time=None, client_update_tick=None,  # subscribers stay for as long as the publishers do
    )  # fmt: skip
    given = parser.parse_args(words)
    modes = {"subscribe": "channel", "ssubscribe": "shard"}
    if given.mode not in modes:
        parser.error(f"-mode {given.mode}")
    if (each := given.min_number_channels_per_subscriber) != given.max_number_channels_per_subscriber:
        parser.error("a random number of channels for each subscriber")
    channels = given.channel_maximum - given.channel_minimum + 1
    subscribers = channels * given.subscribers_per_channel if given.clients is None else given.clients
    return [
        *("--subscribers", subscribers, "--subscribe", modes[given.mode], "--channels", channels),
        *("--channel-min", given.channel_minimum, "--channel-prefix", given.subscriber_prefix),
        *("--channels-each", each) * (each > 1),
    ]


def _tracking(words: Sequence[str]) -> list[object]:
    parser = _Parser(listener_count=None, tracking_prefix="", acl_user_patterns="")
    given = parser.parse_args(words)
    if given.listener_count is None:
        parser.error("no --listener-count")
    return [
        *("--subscribers", given.listener_count, "--subscribe", "tracking", "--channel-prefix", given.tracking_prefix),
        *("--subscriber-keys", given.acl_user_patterns) * bool(given.acl_user_patterns),
    ] * bool(given.listener_count)


# Each raises ValueError for a line that it cannot follow.
TOOLS: dict[str, Callable[[Sequence[str]], list[object]]] = {"pubsub-sub-bench": _pubsub, "bcast-listener": _tracking}
