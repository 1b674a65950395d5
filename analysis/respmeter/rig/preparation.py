"""Brings a fresh server to the state in which its workload expects it."""

from respmeter.rig.deployment import Deployment
from respmeter.rig.kit import CheckedLoad


def prepare(deployment: Deployment, checked: CheckedLoad) -> None:
    for line in checked.prefills:
        deployment.prefill(line)
