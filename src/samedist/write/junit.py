"""JUnit XML: a suite for each candidate, and a test case for each of its columns."""

import math
from collections import defaultdict
from collections.abc import Container
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from samedist.core.arrays import Array
from samedist.explain.entries import Entry, entries_of
from samedist.explain.failures import INCOMPLETE
from samedist.explain.findings import findings_of
from samedist.judge.gate import Gate
from samedist.results.metrics import Level, Metric
from samedist.results.record import Record
from samedist.score import catalogue
from samedist.write.text import visible

# By attribute, the element that it counts.
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(record: Record) -> bytes:
    # A case is green only where the gate asked something of it.
    gate = Gate.recorded(record)
    metrics = gate.table_limits(record) if gate else {}
    columns = gate.limited_columns(record) if gate else np.zeros(len(record.columns), bool)
    root = Element("testsuites", name="samedist")
    for entry in entries_of(record):
        if not entry.is_holdout:
            root.append(_suite(entry, metrics, columns))
    if not record.complete:
        suite = SubElement(root, "testsuite", name="samedist")
        SubElement(_case(suite, "complete"), "error", message=INCOMPLETE)
    for element in (root, *root):
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    del root.attrib["skipped"]  # Jenkins's xUnit schema allows it only on a suite
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True)


def _suite(entry: Entry, metrics: Container[Metric], columns: Array) -> Element:
    record = entry.record
    suite = Element("testsuite", name=visible(entry.name))
    if not entry.is_readable:
        SubElement(_case(suite, "read"), "error", message=visible(entry.value("error")))
        return suite
    unasked = "The gate sets no limit that applies here."
    if not record.gate:
        unasked = "No gate was set; see --max."
    of_table = defaultdict(list)
    of_columns = defaultdict(list)
    for failure in entry.failures:
        if failure.column is None:
            of_table[failure.metric or failure.kind].append(visible(failure.message))
        else:
            of_columns[failure.column].append(visible(failure.message))
    for metric in catalogue.of_families(record.settings.metrics, Level.TABLE):
        case = _case(suite, f"({metric.name})")
        value = entry.value(metric.name)
        is_judged = metric in metrics and not math.isnan(value)
        _judge(case, of_table.pop(metric.name, []), None if is_judged else unasked)
        SubElement(case, "system-out").text = f"{metric.name} {value:.6g}"
    for subject, messages in of_table.items():
        _judge(_case(suite, f"({subject})"), messages, None)
    for skip in record.skipped:
        _judge(_case(suite, skip.name or "(unnamed)"), [], f"Not compared: {visible(skip.reason)}.")
    distances = entry.by_column("distance")
    for j, column in enumerate(record.column_names):
        case = _case(suite, column)
        _judge(case, of_columns[column], None if columns[j] else unasked)
        SubElement(case, "system-out").text = f"distance {distances[j]:.6g}"
    if told := [*(finding.text for finding in findings_of(entry)), *entry.remarks]:
        SubElement(suite, "system-out").text = "\n".join(map(visible, told))
    return suite


def _judge(case: Element, messages: list[str], why_skipped: str | None) -> None:
    if messages:
        SubElement(case, "failure", message="; ".join(messages)).text = "\n".join(messages)
    elif why_skipped:
        SubElement(case, "skipped", message=why_skipped)


def _case(suite: Element, name: str) -> Element:
    return SubElement(suite, "testcase", classname=suite.attrib["name"], name=visible(name))
