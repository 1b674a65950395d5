"""A gate's verdict for other programs: JSON, and JUnit XML."""

import json
import math
import re
from xml.etree import ElementTree

from respmeter.report.explanation import section as explanation
from respmeter.report.gate import verdict
from respmeter.results.reader import Gate
from respmeter.stats.figure import Verdict
from respmeter.stats.judgement import Comparison, Judgement

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def _comparison(judgement: Judgement, comparison: Comparison) -> dict[str, object]:
    change = comparison.change
    numbers = {
        "limit" if comparison.is_limit else "baseline": comparison.reference,
        "candidate": comparison.candidate,
        "change": change.value,
        "low": change.low,
        "high": change.high,
        "allowed": comparison.allowed,
    }
    return {
        "case": comparison.case,
        "test": comparison.test,
        "metric": comparison.metric.name,
        "unit": comparison.metric.unit,
        **{name: value if math.isfinite(value) else None for name, value in numbers.items()},
        "rounds": comparison.rounds,
        "measurably_worse": comparison.measurably_worse and not judgement.obstacles,
        "verdict": judgement.verdict_of(comparison),
    }


def as_json(gate: Gate, judgement: Judgement) -> str:
    table = {
        "format": 1,  # of this file, which only gains fields
        "verdict": judgement.verdict,
        "labels": gate.manifest.labels,
        "seconds": gate.ending.seconds if gate.ending else None,
        "comparisons": [_comparison(judgement, comparison) for comparison in judgement.comparisons],
        "functions": explanation.functions(gate.explanations),
        "findings": verdict.findings(judgement),
        "repeated_rounds": judgement.repeated,
        "disturbed_rounds": judgement.disturbed,
        "obstacles": judgement.obstacles,
        "warnings": verdict.warnings(gate, judgement),
    }
    return json.dumps(table, indent=1, allow_nan=False) + "\n"


def _element(parent: ElementTree.Element, tag: str, **attributes: str) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {name: _NOT_IN_XML.sub("?", text) for name, text in attributes.items()})


def as_junit(gate: Gate, judgement: Judgement) -> str:
    """A test case per comparison. An undecided one is skipped, and one that could not be measured is an error."""
    tags = {Verdict.FAIL: "failure", Verdict.UNMEASURED: "error", Verdict.INCONCLUSIVE: "skipped"}
    verdicts = [judgement.verdict_of(comparison) for comparison in judgement.comparisons]
    root = ElementTree.Element("testsuites")
    suite = _element(
        root,
        "testsuite",
        name=gate.manifest.plan.title,
        tests=str(len(verdicts)),
        failures=str(verdicts.count(Verdict.FAIL)),
        errors=str(verdicts.count(Verdict.UNMEASURED)),
        skipped=str(verdicts.count(Verdict.INCONCLUSIVE)),
        time=str(gate.ending.seconds if gate.ending else 0),
    )
    for comparison, found in zip(judgement.comparisons, verdicts, strict=True):
        case = _element(
            suite,
            "testcase",
            classname=verdict.comparison_name(comparison),
            name=comparison.metric.name + " limit" * comparison.is_limit,
        )
        if found in tags:
            _element(
                case,
                tags[found],
                message="\n".join(judgement.obstacles) or verdict.explain(comparison, judgement.design.looks[0]),
            )
        elif finding := verdict.finding(judgement, comparison):
            _element(case, "system-out").text = _NOT_IN_XML.sub("?", finding)
    _element(suite, "system-err").text = _NOT_IN_XML.sub("?", "\n".join(verdict.warnings(gate, judgement)))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"
