"""The actions that are done to one node of a server that the rig started."""

from collections.abc import Callable

from respmeter.errors import RunError
from respmeter.rig.daemons.daemon import State
from respmeter.rig.deploy.own_server import OwnServer
from respmeter.rig.servers import sentinel
from respmeter.rig.servers.node import Node
from respmeter.scenario.tables.actions import PRIMARY, REPLICA, Step

FAILOVER_SECONDS = 30  # both Sentinel and a cluster give up a planned one sooner, unless a node hangs
_NOBODY = "respmeter-cut-off"


class NotPossibleError(RunError):
    """What came before has left no node that the action could be done to."""


def _first_running(nodes: list[Node], kind: str) -> Node:
    if not (running := [node for node in nodes if node.daemon.state == State.RUNNING]):
        raise NotPossibleError(f"no {kind} was running")
    return running[0]


def _choose(server: OwnServer, step: Step) -> Node:
    """By the roles of the moment. An action that undoes another finds the node of that one."""
    if not step.node and (earlier := server.last_target.get(_UNDOES.get(step.verb, ""))):
        return earlier
    kind, number = step.target
    primaries = server.current_primaries()
    replicas = [node for shard in server.shards for node in shard if node not in primaries]
    return {PRIMARY: primaries, REPLICA: replicas}.get(kind, server.sentinels)[number - 1]


def _fail_over(server: OwnServer, primary: Node, seconds: float) -> None:
    """Returns when another node has the primary's place."""
    if server.sentinels:
        asked = _first_running(server.sentinels, "Sentinel")
        asked.ask("SENTINEL", "FAILOVER", sentinel.MASTER)
    else:
        shard = next(shard for shard in server.shards if primary in shard)
        asked = _first_running([node for node in shard if node != primary], "replica")
        asked.ask("CLUSTER", "FAILOVER")
    try:
        asked.daemon.wait_until(lambda: primary not in server.current_primaries(), min(seconds, FAILOVER_SECONDS), 0.02)
    except RunError as error:
        raise NotPossibleError(f"no replica took over: {error}") from error


def _log_in_as(replica: Node, user: str, password: str) -> None:
    replica.ask("CONFIG", "SET", "masteruser", user)
    replica.ask("CONFIG", "SET", "masterauth", password)


def _cut(_server: OwnServer, replica: Node, _seconds: float) -> None:
    """Its primary turns it away from now on. Clients, Sentinels and the cluster's bus still reach it."""
    _log_in_as(replica, _NOBODY, _NOBODY)
    replica.ask("CLIENT", "KILL", "TYPE", "master")


def _rejoin(_server: OwnServer, replica: Node, _seconds: float) -> None:
    _log_in_as(replica, "", replica.endpoint.password or "")


_ANY = tuple(State)
# Each with the states in which a node can take it.
_ACTIONS: dict[str, tuple[Callable[[OwnServer, Node, float], None], tuple[State, ...]]] = {
    "kill": (lambda _, node, _seconds: node.daemon.end(), (State.RUNNING, State.FROZEN)),
    "stop": (lambda _, node, seconds: node.daemon.shut_down(seconds), (State.RUNNING,)),
    "restart": (OwnServer.restart, _ANY),
    "freeze": (lambda _, node, _seconds: node.daemon.freeze(), (State.RUNNING,)),
    "thaw": (lambda _, node, _seconds: node.daemon.thaw(), (State.FROZEN,)),
    "failover": (_fail_over, _ANY),
    "cut": (_cut, (State.RUNNING,)),
    "rejoin": (_rejoin, (State.RUNNING,)),
}
_UNDOES = {"thaw": "freeze", "rejoin": "cut", "restart": "kill"}


def perform(server: OwnServer, step: Step) -> str:
    """Returns the node's name, which its config and log have too."""
    node, (act, states) = _choose(server, step), _ACTIONS[step.verb]
    if node.daemon.state not in states:
        raise NotPossibleError(f"the node was {node.daemon.state}")
    act(server, node, step.timeout)
    server.last_target["kill" if step.verb == "stop" else step.verb] = node
    return node.daemon.file
