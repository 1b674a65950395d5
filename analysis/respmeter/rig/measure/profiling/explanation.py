"""The extra rounds of `--explain`: two variants take turns while perf samples both. No verdict rests on them."""

import random
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from respmeter.errors import RunError, UsageError
from respmeter.results.explanation import EXPLANATIONS, PAIR, SAMPLES, CpuSamples, Pair, RunSamples
from respmeter.results.writer import Writer, write_whole
from respmeter.rig.measure.active_run import ActiveRun, Outcome, open_run
from respmeter.rig.measure.profiling import sampler
from respmeter.rig.measure.window import Observations, measure_window
from respmeter.rig.preflight.resources import Resources
from respmeter.scenario.plan import Plan, PlannedRun

ROUNDS = 10  # and one more with stacks, whose copying would distort the others
TURNS = 10
TURN_SECONDS = 0.05
ROUND_SECONDS = 3  # a guess


@dataclass(frozen=True)
class Explaining:
    """The progress of the extra rounds."""

    pair: Pair
    done: int
    total: int

    @property
    def seconds_left(self) -> float:
        return (self.total - self.done) * ROUND_SECONDS


def check(plan: Plan) -> None:
    if any(server.uris for server in plan.servers.values()):
        raise UsageError("--explain needs servers that respmeter starts; drop it, or the URI")
    if all(load.steps for load in plan.workloads.values()):
        raise UsageError("--explain needs a workload without steps; drop it, or add one")


def pairs_of_study(plan: Plan) -> list[Pair]:
    """Each variant with its baseline, under each workload whose point is not its steps."""
    check(plan)
    variants = plan.variants
    pairs = [
        Pair(
            name=f"{workload}, {variants.label(*key)} against {variants.label(*baseline)}",
            workload=workload,
            baseline=baseline,
            candidate=key,
        )
        for workload, load in plan.workloads.items()
        for key in variants.keys
        if not load.steps and (baseline := variants.baseline(*key))
    ]
    if not pairs:
        raise UsageError("--explain compares two variants; give a second --server or --setup, or use --profile")
    return pairs


def _take_sampled_turns(
    samples: dict[ActiveRun, list[CpuSamples]], perf: sampler.Access, unwind: bool, chance: random.Random
) -> list[Observations]:
    with ExitStack() as stack:
        samplers = {}
        for run in samples:
            with run.at_fault():
                samplers[run] = stack.enter_context(sampler.attach(perf, run.deployment, unwind))
        playing = list(samples)
        for _ in range(TURNS * (2 if unwind else 1)):
            for run in chance.sample(playing, len(playing)):
                with run.at_fault():
                    if run.generators.go(TURN_SECONDS).finished:
                        playing.remove(run)
        for one in samplers.values():
            one.stop()
        for run, one in samplers.items():
            with run.at_fault():
                samples[run].append(one.read())
    return [Observations() for _ in samples]


def _play(
    resources: Resources,
    planned: Sequence[PlannedRun],
    flags: Sequence[str],
    perf: sampler.Access,
    chance: random.Random,
) -> list[Outcome]:
    """After a failure, only the run at fault is returned."""
    with ExitStack() as stack:
        runs = [stack.enter_context(open_run(resources, one)) for one in planned]
        samples: dict[ActiveRun, list[CpuSamples]] = {run: [] for run in runs}
        try:
            for run in runs:
                with run.at_fault():
                    run.prepare()
                    run.start_generators(flags)
            for _ in runs[0].load.tests:
                measure_window(runs, partial(_take_sampled_turns, samples, perf, planned[0].repeat > ROUNDS, chance))
        except RunError:
            return [run.conclude() for run in runs if run.failure]
        outcomes = {run: run.conclude() for run in runs}
    return [
        replace(outcome, files=outcome.files | {SAMPLES: RunSamples(tests=samples[run]).model_dump_json() + "\n"})
        for run, outcome in outcomes.items()
    ]


def explain(
    resources: Resources,
    store: Writer,
    pairs: Sequence[Pair],
    rate_flags: Callable[[str], list[str] | None],
    notify: Callable[[Explaining], None],
    done: Sequence[Pair] = (),
) -> None:
    """A pair is stored once its rounds are over. Those that are `done` are not played again."""
    perf, chance = sampler.find_access(resources.host), random.Random(resources.plan.seed)
    rounds = ROUNDS + bool(perf.program)
    for index, pair in enumerate(pairs):
        if any(stored.name == pair.name and not stored.failure for stored in done):
            continue
        folder, numbers, flags = f"{EXPLANATIONS}/{index + 1:04}", count(1), rate_flags(pair.workload)
        failure = "the workload that gives its rate gave none" if flags is None else None
        for repeat in range(1, rounds + 1):
            if failure:
                break
            notify(Explaining(pair, index * rounds + repeat - 1, len(pairs) * rounds))
            order = chance.sample([pair.baseline, pair.candidate], 2)
            planned = [PlannedRun(next(numbers), *variant, pair.workload, repeat) for variant in order]
            for outcome in _play(resources, planned, flags or (), perf, chance):
                store.add_run(outcome.record, outcome.files, folder)
                failure = failure or outcome.record.failure
        found = {"without_perf": perf.without_perf, "without_kernel": perf.without_kernel, "failure": failure}
        write_whole(store.folder / folder / PAIR, pair.model_copy(update=found).model_dump_json(indent=1) + "\n")
