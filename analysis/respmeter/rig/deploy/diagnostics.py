"""What a run's daemons leave to read: why it failed, and their configs and logs. Neither holds a password."""

import re
import time

from respmeter.errors import RunError
from respmeter.results.model import REPLICA, SENTINEL
from respmeter.rig.deploy.deployment import Deployment
from respmeter.scenario.secrets import Secrets

# Redis knows no TLS directive in such a build up to 7.0, and says the second since.
_NO_TLS = re.compile(r">>> 'tls-port [^\n]*\n[^\n]*Bad directive|Failed finding TLS support")


def explain(deployment: Deployment, error: RunError, secrets: Secrets) -> str:
    """The failure, led by the daemon that died if one did, and with the last lines that the daemons logged."""
    lines = [str(error)]
    time.sleep(0.05)  # a dying daemon closes its sockets before it can be seen to have ended
    try:
        deployment.check_health()
    except RunError as cause:
        lines = list(dict.fromkeys([str(cause), *lines]))
    for daemon in deployment.backend.daemons:
        if _NO_TLS.search(daemon.log()):
            return (
                f"{daemon.label} was built without TLS; build it with `make BUILD_TLS=yes`, or leave TLS out with "
                "--setup plain"
            )
    in_path = [daemon for daemon in deployment.daemons if daemon.role not in (REPLICA, SENTINEL)]
    culprits = [daemon for daemon in deployment.daemons if daemon.label in lines[0]] or in_path
    return secrets.hide("\n".join(filter(None, [*lines, *(daemon.last_words() for daemon in culprits)])))


def collect_files(deployment: Deployment, secrets: Secrets) -> dict[str, str]:
    configs = {f"{daemon.file}.conf": daemon.recipe.config for daemon in deployment.terminators}
    logs = {f"{daemon.file}.log": secrets.hide(log) for daemon in deployment.daemons if (log := daemon.log())}
    return deployment.backend.configs() | configs | logs
