"""JUnit XML: a suite for each candidate, and a test case for each of its columns."""

import math
from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from samedist.explain.entries import Entry
from samedist.judge.gate import INCOMPLETE, Gate
from samedist.results.metrics import Level
from samedist.results.record import Record
from samedist.score import catalogue
from samedist.write.text import visible


def junit_xml(record: Record) -> bytes:
    failures = defaultdict[tuple[str, str | None], dict[str, list[str]]](lambda: defaultdict(list))
    for failure in record.gate.failures if record.gate else ():
        subject = (failure.metric or failure.kind) if failure.column is None else ""
        failures[failure.candidate, failure.column][subject].append(visible(failure.message))
    root, errors, gate = (
        Element("testsuites", name="samedist"),
        record.errors,
        Gate.recorded(record),
    )
    # A case is green only where the gate asked something of it.
    limits = gate.table_limits(record) if gate else {}
    limited = gate.limited_columns(record) if gate else [False] * len(record.columns)
    unasked = "The gate sets no limit that applies here." if gate else "No gate was set; see --max."
    for i in record.scores.listing_order():
        name = record.names[i]
        suite = SubElement(root, "testsuite", name=visible(name))
        if name in errors:
            SubElement(_case(suite, "read"), "error", message=visible(errors[name]))
            continue
        for metric in catalogue.of_families(record.settings.metrics, Level.TABLE):
            case, value = (
                _case(suite, f"({metric.name})"),
                record.scores.by_candidate[metric.name][i],
            )
            is_judged = metric in limits and not math.isnan(value)
            _judge(case, failures[name, None].pop(metric.name, []), None if is_judged else unasked)
            SubElement(case, "system-out").text = f"{metric.name} {value:.6g}"
        for subject, messages in failures[name, None].items():
            _judge(_case(suite, f"({subject})"), messages, None)
        for skip in record.skipped:
            _judge(
                _case(suite, skip.name or "(unnamed)"), [], f"Not compared: {visible(skip.reason)}."
            )
        for j, column in enumerate(record.column_names):
            case, distance = _case(suite, column), record.scores.by_column["distance"][i, j]
            _judge(case, failures[name, column][""], None if limited[j] else unasked)
            SubElement(case, "system-out").text = f"distance {distance:.6g}"
        entry = Entry(record, record.scores, i)
        if told := [*(finding.text for finding in entry.findings()), *entry.remarks]:
            SubElement(suite, "system-out").text = "\n".join(map(visible, told))
    if not record.complete:
        suite = SubElement(root, "testsuite", name="samedist")
        SubElement(_case(suite, "complete"), "error", message=INCOMPLETE)

    counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, *root):
        for attribute, tag in counted.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    del root.attrib["skipped"]  # Jenkins's xUnit schema allows it only on a suite
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True)


def _judge(case: Element, messages: list[str], why_skipped: str | None) -> None:
    if messages:
        SubElement(case, "failure", message="; ".join(messages)).text = "\n".join(messages)
    elif why_skipped:
        SubElement(case, "skipped", message=why_skipped)


def _case(suite: Element, name: str) -> Element:
    return SubElement(suite, "testcase", classname=suite.attrib["name"], name=visible(name))
