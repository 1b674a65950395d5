"""Delivery, from the shipped study to its report and exports."""

import io

import pandas as pd
import pytest

from respmeter.metrics import DELIVERY_P99
from respmeter.results.reader import read_study
from respmeter.stats.sample import samples_of


@pytest.mark.long
def test_the_shipped_study_tells_consumers_that_keep_up_from_one_that_does_not(respmeter):
    size = "--quick --repeats 1 --setup plain --axis subscribers=1,3 --axis seconds=0.5 --axis work=50ms --axis rate=60"
    respmeter("run", "delivery", "--out", "result", *size.split())
    samples = {one.first.run.workload: one for one in samples_of(read_study(respmeter.folder / "result").measurements)}
    slow, subscribed = samples["consumer-too-slow"], samples["subscribers-3"]
    assert slow.estimate(DELIVERY_P99).is_lower_bound
    assert slow.compare(subscribed, DELIVERY_P99).void
    assert subscribed.first.count("expected") == 3 * subscribed.first.window.server_counts["calls:PUBLISH"]

    opening = (respmeter.folder / "result/report.md").read_text().split("\n## ")[1]
    assert "were never delivered, so its delivery latency is a lower bound" in opening
    drawn = {plot.stem for plot in respmeter.folder.glob("result/plots/*.png")}
    assert {"subscribers", "delivery-percentiles", "backlog"} <= drawn
    seconds, backlog = slow.backlog_over_time()
    assert (seconds[-1], backlog.mean[-1]) == (slow.first.slices.column("t")[-2], slow.first.slices.backlog[-2])
    runs, slices = (
        pd.read_csv(io.StringIO(respmeter("export", "result", "--format", kind).out)).groupby("workload").last()
        for kind in ("csv", "slices")
    )
    assert runs["undelivered"].to_dict() == slices["backlog"].to_dict()
    assert runs["undelivered"]["consumer-too-slow"] > 0
    assert runs["deliveries_per_sec"]["consumer-too-slow"] <= 24  # 20 a second, and the one at work


@pytest.mark.long
@pytest.mark.parametrize(
    ("limit", "status", "said"),
    [("undelivered=0", 1, "never delivered"), ("delivery_p99=60s", 4, "only a lower bound")],
)
def test_a_candidate_that_loses_messages_does_not_pass_a_gate(respmeter, in_process, limit, status, said):
    scenario = respmeter.scenario(f"""
        [workloads.w]
        bench = "-t stream --work 1m -c 1 --rps 100 -n 5 --warmup 0 --drain 0.05"
        metrics = ["{limit.partition("=")[0]}"]
    """)
    assert said in in_process("gate", scenario, "--candidate-config", "hz=11", "--limit", limit, status=status).out
