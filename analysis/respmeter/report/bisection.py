"""A bisection's answer and its steps, in words and as JSON."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

from respmeter.report import phrases
from respmeter.report.explanation import section as explanation
from respmeter.report.gate import verdict
from respmeter.report.render.document import Block, Bullets, Cell, Code, Document, Paragraph, Table, Tone
from respmeter.results.explanation import SampledPair
from respmeter.results.model import Commit
from respmeter.results.reader import Gate
from respmeter.stats.bisection import Conclusion, Finding, Purpose
from respmeter.stats.figure import Verdict
from respmeter.stats.judgement import Comparison, Judgement

MOST_SUSPECTS_SHOWN = 12

_RESULTS = {  # of a FAIL, and of a PASS
    Purpose.ENDS: ("a regression", "no regression"),
    Purpose.SEARCH: ("like the bad end", "like the good end"),
    Purpose.CONFIRM: ("confirmed", "not confirmed"),
    Purpose.REST: ("more is lost here", "little is lost here"),
}
_MORE_TIME = "Repeat the command with a larger --time-budget, or when the machine is quieter; decided steps are kept."


@dataclass(frozen=True)
class GateStep:
    purpose: Purpose
    older: Commit
    newer: Commit
    gate: Gate | None = None  # None if the newer commit does not build
    judgement: Judgement | None = None
    skipped: str = ""  # why
    resumed: bool = False

    @property
    def regression(self) -> Comparison | None:
        return self.judgement.clearest_regression if self.judgement else None

    @property
    def comparison(self) -> Comparison | None:
        """The one that stands for the step."""
        if not self.judgement or self.judgement.obstacles:
            return None
        deciding = [one for one in self.judgement.comparisons if one.verdict == self.judgement.verdict]
        return self.regression or max(deciding, key=lambda one: one.worsening.value)

    @property
    def result(self) -> str:
        if self.skipped or not self.judgement:
            return "skipped"
        if self.purpose == Purpose.ENDS and self.regression:
            return _RESULTS[self.purpose][0]
        results = dict(zip((Verdict.FAIL, Verdict.PASS), _RESULTS[self.purpose], strict=True))
        return results.get(self.judgement.verdict, "could not measure" if self.judgement.obstacles else "undecided")


@dataclass(frozen=True)
class Bisection:
    commits: Sequence[Commit]  # from the good end to the bad
    finding: Finding
    steps: Sequence[GateStep]  # the first compares the ends

    @property
    def suspects(self) -> list[Commit]:
        return [self.commits[number] for number in self.finding.suspects]

    @property
    def culprit(self) -> Commit | None:
        return self.suspects[0] if self.finding.conclusion == Conclusion.CULPRIT else None

    @property
    def confirmation(self) -> GateStep | None:
        """The culprit against its parent. With one commit between the ends, that is their own comparison."""
        found = [step for step in self.steps if step.purpose in (Purpose.ENDS, Purpose.CONFIRM)]
        return found[-1] if self.culprit else None

    @property
    def explanations(self) -> list[SampledPair]:
        return step.gate.explanations if (step := self.confirmation) and step.gate else []


def _change(comparison: Comparison) -> str:
    bounds = f" ({phrases.span(comparison.change, phrases.change)})" if comparison.change.bounded else ""
    return f"{comparison.metric.title} {phrases.change(comparison.change.value)}{bounds}"


def step_line(step: GateStep) -> str:
    if step.skipped:
        return f"Skipped {step.newer.short}, since {step.skipped}"
    found = f", {_change(step.comparison)}" if step.comparison else ""
    return f"{step.newer.short} against {step.older.short}: {step.result}{found}{', from before' * step.resumed}"


def _headline(bisection: Bisection) -> Paragraph:
    if bisection.culprit:
        return Paragraph(f"The culprit is {bisection.culprit.title}.", tone=Tone.BAD)
    if bisection.finding.conclusion == Conclusion.NO_REGRESSION:
        text = "No regression between the ends: every metric is within its tolerance, so no commit is blamed."
        return Paragraph(text, tone=Tone.GOOD)
    texts = {
        Conclusion.UNCONFIRMED: f"No regression was shown between the ends, nor ruled out, in the time. {_MORE_TIME}",
        Conclusion.UNDECIDED: f"No culprit: a comparison was undecided when its time ended. {_MORE_TIME}",
        Conclusion.SKIPPED: "No culprit: commits next to the regression do not build or run, so it may be in any.",
        Conclusion.SPREAD: "No culprit: no single commit accounts for the regression, so it seems to be spread over "
        "several. Bisect a part of the range to find each.",
        Conclusion.UNMEASURED: "No culprit: a comparison could not be measured.",
    }
    return Paragraph(texts[bisection.finding.conclusion], tone=Tone.UNSURE)


def _facts(bisection: Bisection) -> list[str]:
    ends, lines = bisection.steps[0], []
    if (confirmation := bisection.confirmation) and confirmation.comparison:
        lines.append(f"Against its parent: {_change(confirmation.comparison)}.")
    if ends.regression:
        span = f"all {count} commits" if (count := len(bisection.commits) - 1) > 1 else "the range"
        lines.append(f"Over {span}: {_change(ends.regression)}, on {verdict.comparison_name(ends.regression)}.")
    elif ends.judgement and not ends.judgement.obstacles:
        lines += [verdict.explain(one, ends.judgement.design.looks[0]) for one in ends.judgement.comparisons]
        if any(one.measurably_worse for one in ends.judgement.comparisons):
            lines.append("The bad end is measurably worse, within the tolerance. To seek that, lower --tolerance.")
    if (culprit := bisection.culprit) and len(culprit.parents) > 1:
        lines.append(f"It is a merge. To look inside it, bisect the branch that ends at {culprit.parents[1][:10]}.")
    return lines


def _suspects(suspects: Sequence[Commit]) -> list[Block]:
    titles, half = [commit.title for commit in suspects], MOST_SUSPECTS_SHOWN // 2
    if len(titles) > MOST_SUSPECTS_SHOWN + 1:
        titles[half:-half] = [f"{len(titles) - 2 * half} more, which the JSON lists"]
    return [Paragraph(f"{phrases.count(len(suspects), 'suspect')}, oldest first:"), Bullets(titles)]


def _row(step: GateStep) -> list[Cell]:
    found = step.comparison
    figures = [phrases.cell(found.change, phrases.change), Cell(str(found.rounds))] if found else []
    words = (step.purpose, step.newer.short, step.older.short, step.result)
    return [*map(Cell, words), *(figures or [Cell(phrases.MISSING)] * 2)]


def _warnings(bisection: Bisection) -> list[str]:
    """Those of the comparison that the answer quotes. Each step's own are in its report."""
    step = bisection.confirmation or bisection.steps[0]
    lines = verdict.warnings(step.gate, step.judgement) if step.gate and step.judgement else []
    return lines + [
        step_line(one).splitlines()[0].partition(" The end of its log")[0] for one in bisection.steps if one.skipped
    ]


def summary(bisection: Bisection) -> Document:
    blocks: list[Block] = [_headline(bisection)]
    for step in bisection.steps:
        if step.judgement and not step.skipped:
            blocks += map(Code, step.judgement.obstacles)
    if facts := _facts(bisection):
        blocks.append(Bullets(facts))
    if bisection.suspects and not bisection.culprit:
        blocks += _suspects(bisection.suspects)
    if bisection.steps[0].regression:
        headers = ["Step", "Commit", "Against", "Result", "Change", "Rounds"]
        blocks.append(Table(headers, [_row(step) for step in bisection.steps], 4))
    if warnings := _warnings(bisection):
        blocks.append(Bullets(warnings, alarming=True))
    blocks += explanation.summary(bisection.explanations)
    return Document(f"Bisection of {bisection.commits[0].short}..{bisection.commits[-1].short}", blocks)


def _step(step: GateStep) -> dict[str, object]:
    fields: dict[str, object] = {
        "purpose": step.purpose,
        "commit": step.newer.hash,
        "against": step.older.hash,
        "result": step.result,
        "folder": step.gate.folder.name if step.gate else None,
    }
    if found := step.comparison:
        numbers = {"change": found.change.value, "low": found.change.low, "high": found.change.high}
        fields |= {"case": found.case, "test": found.test, "metric": found.metric.name, "rounds": found.rounds}
        fields |= {name: value if math.isfinite(value) else None for name, value in numbers.items()}
    return fields


def as_json(bisection: Bisection) -> str:
    fields = {
        "conclusion": bisection.finding.conclusion,
        "culprit": bisection.culprit.hash if bisection.culprit else None,
        "suspects": [commit.hash for commit in bisection.suspects],
        "good": bisection.commits[0].hash,
        "bad": bisection.commits[-1].hash,
        "skipped": [step.newer.hash for step in bisection.steps if step.skipped],
        "steps": [_step(step) for step in bisection.steps],
        "functions": explanation.functions(bisection.explanations),
        "warnings": _warnings(bisection),
    }
    return json.dumps(fields, indent=1) + "\n"
