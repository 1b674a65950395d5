"""What several machines cost: merging many generators' records, and an idle Dask worker."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import psutil

from benchmark.lab import Lab
from benchmark.synthetic import Truth, records
from benchmark.table import JUDGED, Figure, Table, Target, untargeted
from respmeter.results.generator import merging
from respmeter.results.generator.records import Start
from respmeter.rig.load.generator import EVENT

NAMES = ("merge", "idle-worker")
GENERATORS = 100
TEST_SECONDS = 60
IDLE_SECONDS = 20


def time_merging() -> float:
    """CPU seconds, from the generators' lines to the merged ones."""
    truths = (Truth(1e5, TEST_SECONDS, median_us=300 + 10 * (index % 5)) for index in range(GENERATORS))
    outputs = [[json.dumps(record) for record in records("GET", truth)[1:]] for truth in truths]
    timeline = merging.Timeline(Start.model_validate(records("GET", Truth(1))[0]))
    began = time.process_time()
    heard: list[list[Any]] = [[EVENT.validate_json(line) for line in lines] for lines in outputs]
    slices = timeline.add_burst([own[:-1] for own in heard], TEST_SECONDS)
    summary = merging.merge_summaries([own[-1] for own in heard], [""] * GENERATORS, timeline)
    for record in (*slices, summary):
        record.model_dump_json(exclude_unset=True)
    return time.process_time() - began


def idle_percents() -> list[float]:
    """Of one core: a worker with the settings of --ssh, and beside it one with Dask's own."""
    import dask
    from distributed import Client, LocalCluster

    from respmeter.rig.host.remote.ssh import QUIET

    quiet: dict[str, Any] = {}
    dask.config.set(QUIET, config=quiet)
    with LocalCluster(n_workers=0, dashboard_address=None) as cluster, Client(cluster) as client, ExitStack() as stack:
        argv = [sys.executable, "-m", "distributed.cli.dask_worker", "--no-nanny", cluster.scheduler_address]
        workers = []
        for settings in (quiet, {}):
            environment = os.environ | {"DASK_INTERNAL_INHERIT_CONFIG": dask.config.serialize(settings)}
            workers.append(stack.enter_context(psutil.Popen(argv, env=environment, stderr=subprocess.DEVNULL)))
            stack.callback(workers[-1].terminate)
        client.wait_for_workers(len(workers), timeout=60)
        time.sleep(2)
        for worker in workers:
            worker.cpu_percent()
        time.sleep(IDLE_SECONDS)
        return [worker.cpu_percent() for worker in workers]


def run(_lab: Lab, names: list[str]) -> Iterator[Table]:
    rows = []
    if "merge" in names:
        what = f"Merging {GENERATORS} generators' records of a {TEST_SECONDS} s test, CPU s"
        rows.append([what, *untargeted(Figure(time_merging()))])
    if "idle-worker" in names:
        quiet, default = idle_percents()
        rows.append(["An idle worker that respmeter starts, % of a core", *Target("at most", 1).judge(Figure(quiet))])
        rows.append(["One with Dask's defaults", *untargeted(Figure(default))])
    yield Table("Several machines", "The generators' records are simulated.", ["What", *JUDGED], rows)
