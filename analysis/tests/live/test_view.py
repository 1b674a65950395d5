"""The view of a run, on a terminal and in a log."""

import io
import math
import os
import pty
import re
import subprocess
import time
from contextlib import suppress

import numpy as np
import pytest
from rich.cells import cell_len
from rich.console import Console

from benchmark.synthetic import Truth
from processes import RESPMETER
from respmeter.cli import progress, study
from respmeter.cli.live_view import EstimateRow, View
from respmeter.live.feed import COUNTERS, Feed, Source, Update
from respmeter.report.render.document import Cell
from respmeter.results.generator.histogram import Histogram
from respmeter.results.generator.records import Slice

PLAIN, NATIVE = (Source("redis", setup, "get", "GET") for setup in ("plain-plain", "native-native"))


def histogram(*microseconds):
    return Histogram(np.bincount(np.array(microseconds, dtype=np.int64)))


def update(source, rate, *microseconds, errors=0):
    return Update(source, dict.fromkeys(COUNTERS, 0) | {"errors": errors}, 1, rate, histogram(*microseconds), 0)


def screen(view, width=100, height=40):
    return view.draw(Console(file=io.StringIO(), width=width, height=height).options).plain.splitlines()


@pytest.fixture
def view():
    view = View()
    view.advance(2, 8, 100, "repeat 2: get, 2 variants in turns")
    view.begin(PLAIN)
    view.begin(NATIVE)
    view.take([update(PLAIN, 80_000, 100), update(NATIVE, 40_000, 800, errors=2)])
    view.take([update(PLAIN, 80_000, 100), update(NATIVE, 0, errors=1)])
    for width in (math.nan, 0.4, 0.05):
        view.set_estimates([EstimateRow("get, \x1b[2Jnative: CPU", Cell("+40%", "+37% to +43%"), width)])
    return view


def test_variants_share_a_scale_and_a_stall_has_no_latency(view):
    text = "\n".join(screen(view))
    assert re.search(r"redis, plain-plain +██ +80,000 +▂▂ +0.100 +0$", text, re.MULTILINE)
    assert re.search(r"redis, native-native +▅▁ +0 +█ +\D +3$", text, re.MULTILINE)
    assert re.search(r"\+40% +\+37% to \+43% +█▂", text)
    assert "\x1b" not in text


@pytest.mark.parametrize("width", [40, 60, 80])
def test_a_small_window_keeps_the_figures(view, width):
    view.set_estimates(
        [EstimateRow(f"a long name, and its number is {n}", Cell("+40%", "a" * 90), 1) for n in range(50)]
    )
    lines = screen(view, width, 12)
    assert len(lines) < 12
    assert all(cell_len(line.rstrip()) <= width for line in lines[1:])
    assert all(text in "\n".join(lines) for text in ("80,000", "+40%", " more"))


def test_the_next_run_replaces_the_rows(view):
    view.begin(PLAIN)
    assert not any("native-native" in line for line in screen(view))


def test_a_step_of_a_bisection_is_named_before_it_is_built_and_while_it_runs():
    view = View("b against a")
    assert screen(view) == ["b against a", "preparing"]
    view.advance(0, 8, 100, "rounds")
    assert screen(view)[0] == "b against a"
    assert view.line().endswith("rounds | b against a")


def test_a_log_gets_a_line_by_the_clock_and_not_by_the_round(monkeypatch):
    log = io.StringIO()
    meter = progress.Meter(Console(file=log, soft_wrap=True), None)
    meter.begin(PLAIN)
    for second in range(100):
        monkeypatch.setattr(time, "monotonic", lambda second=second: second)
        if second < 50:
            meter.show(second, 50, 600, "rounds")
        meter.take([update(PLAIN, 1000, 250)])
    lines = log.getvalue().splitlines()
    assert len(lines) == 4
    assert lines[-1] == "[50/50, 0:09:19 left] rounds | redis, plain-plain: 1,000 ops/s, p99 0.250 ms"


def test_rates_add_up_though_one_generator_was_heard_for_longer():
    class Kept(list):
        take = list.extend

    fields = dict.fromkeys((field for field, _ in COUNTERS.values()), 0) | {"ops": 2, "seconds": 0.25}
    one = Slice.model_construct(**fields, histogram=histogram(1000, 1001).encode())
    feed = Feed([kept := Kept()])
    feed.add(PLAIN, [[one] * 4, [one] * 3])
    feed.flush()
    (found,) = kept
    assert (found.rate, found.counts["operations"]) == (16, 14)
    assert found.at_most([0.000999, 0.001, 5]) == [0, 7, 14]


def test_the_replies_after_a_deadline_do_not_pass_for_a_fall_of_the_rate():
    feed = Feed([view := View()])
    feed.begin(PLAIN)
    for ops, seconds in ((8000, 1), (2, 0.002)):
        fields = dict.fromkeys((field for field, _ in COUNTERS.values()), 0) | {"ops": ops, "errors": 1}
        feed.add(PLAIN, [[Slice.model_construct(**fields, seconds=seconds, histogram=histogram(250).encode())]])
        feed.flush()
    assert view.line().endswith("8,000 ops/s, p99 0.250 ms, 2 errors")


def test_the_estimates_are_the_baselines_figure_and_the_others_changes(study_of):
    text = 'repeats = 3\nsetups = ["plain", "native"]\n[workloads.w]\nbench = "-t get"'
    found = study_of(text, lambda run: Truth(50_000 if "native" in run.setup else 100_000))
    rows = {row.name.lower(): row.figure.text for row in study.estimates(found.manifest.plan, found.measurements)}
    assert rows["w, plain-plain: throughput"] == "100,000 ops/s"
    assert rows["w, native-native: throughput"] == "−50%"


def test_a_gate_on_a_terminal_draws_both_sides(respmeter):
    ours, theirs = pty.openpty()
    argv = [RESPMETER, "gate", "--baseline", "redis", "--candidate", "redis", "--", "-t", "set", "-c", "2"]
    environment = respmeter.environment | {"TERM": "xterm", "COLUMNS": "100", "LINES": "30", "NO_COLOR": "1"}
    wanted = [rb"Now: set, SET", rb"baseline, plain-plain.* [1-9][\d,]+", rb"candidate, plain-plain"]
    with subprocess.Popen(argv, cwd=respmeter.folder, env=environment, stdout=theirs, stderr=theirs) as gate:
        os.close(theirs)
        drawn = b""
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(65536):
                missing = not all(re.search(pattern, drawn) for pattern in wanted)
                drawn += chunk
                if missing and all(re.search(pattern, drawn) for pattern in wanted):
                    gate.terminate()
    assert all(re.search(pattern, drawn) for pattern in wanted), drawn
    assert b"\x1b[?25h" in drawn  # the cursor is back
