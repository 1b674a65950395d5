"""Makes a cluster of fresh nodes, with the commands of Redis 6, which KeyDB has too."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

from respmeter.rig.servers.node import Node

SLOTS = 16384
GOSSIP_SECONDS = 60  # news may take half of cluster-node-timeout to reach a node


def slots_of(index: int, primaries: int) -> range:
    return range(SLOTS * index // primaries, SLOTS * (index + 1) // primaries)


def _peers(node: Node) -> list[list[str]]:
    """Each with its id, address, flags and primary, and more."""
    return [line.split() for line in node.ask("CLUSTER", "NODES").splitlines()]


def _knows(node: Node, name: str) -> bool:
    return any(peer[0] == name for peer in _peers(node))


def _sees_replicas(node: Node, count: int) -> bool:
    """A primary votes only for a node that it knows to be a replica."""
    return sum(peer[3] != "-" and "fail" not in peer[2] for peer in _peers(node)) == count


def _is_up(node: Node) -> bool:
    return node.info("CLUSTER", "INFO")["cluster_state"] == "ok"


def introduce(shards: Sequence[Sequence[Node]], address: str) -> None:
    """Each shard has its primary first."""
    nodes = [node for shard in shards for node in shard]
    for index, (primary, *_) in enumerate(shards):
        primary.ask("CLUSTER", "ADDSLOTS", *map(str, slots_of(index, len(shards))))
        primary.ask("CLUSTER", "SET-CONFIG-EPOCH", str(index + 1))
    for known, node in combinations(nodes, 2):
        node.ask("CLUSTER", "MEET", address, str(known.port))
    for primary, *replicas in shards:
        for replica in replicas:
            name = primary.ask("CLUSTER", "MYID")
            replica.daemon.wait_until(partial(_knows, replica, name))
            replica.ask("CLUSTER", "REPLICATE", name)
    for node in nodes:
        node.daemon.wait_until(partial(_sees_replicas, node, len(nodes) - len(shards)), GOSSIP_SECONDS)


def await_up(nodes: Sequence[Node]) -> None:
    for node in nodes:
        node.daemon.wait_until(partial(_is_up, node))


def primary_ports(asked: Node) -> set[int]:
    """As this node sees them. Over a plain connection, a node with TLS may be named by either of its ports."""
    return {int(primary[1]) for _, _, primary, *_ in asked.ask("CLUSTER", "SLOTS")}
