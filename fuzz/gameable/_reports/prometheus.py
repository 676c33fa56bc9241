"""The report of `run` in the text format that the node exporter's textfile collector reads."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from gameable._model.results import Report, Status
from gameable._reports.safety import one_line, redacted
from gameable._reports.wording import probe_name

_HELP = {
    "determiner_state": "1 for the determiner's state (green, red, or cnv: could not verify), and 0 for the others.",
    "probe_state": "1 for the probe's state (green, red, or cnv: could not verify), and 0 for the others.",
    "probe_value": "The number of bad rows, a command's exit code, or else the number in the probe's first cell.",
    "probe_duration_seconds": "How long the probe's answer took.",
    "run_info": "The project and the target of the run.",
    "run_exit_code": "0 green, 1 red, 2 wrong call or invalid file, 77 could not verify.",
    "run_timestamp_seconds": "When the run began.",
    "run_duration_seconds": "How long the run took.",
}
_STATES = (Status.GREEN, Status.RED, Status.CNV)

Sample = tuple[str, dict[str, str], float]


def to_prometheus(report: Report, run: str) -> str:
    """The report as gauges. `run` labels every series, because the collector refuses two files with the same one."""
    lines: dict[str, list[str]] = {name: [] for name in _HELP}
    for name, labels, value in _samples(redacted(report)):
        listed = ",".join(f'{key}="{_escaped(text)}"' for key, text in {"run": run, **labels}.items())
        lines[name].append(f"gameable_{name}{{{listed}}} {value!r}\n")
    return "".join(
        f"# HELP gameable_{name} {_HELP[name]}\n# TYPE gameable_{name} gauge\n{''.join(samples)}"
        for name, samples in lines.items()
        if samples
    )


def _samples(report: Report) -> Iterator[Sample]:
    yield "run_info", {"project": report.project, "target": report.target}, 1
    yield "run_exit_code", {}, int(report.exit)
    yield "run_duration_seconds", {}, round(report.seconds, 6)
    if report.time:
        yield "run_timestamp_seconds", {}, int(report.time.timestamp())
    for determiner in report.determiners:
        if determiner.baseline is Status.SKIPPED:
            continue
        yield from _states("determiner_state", {"determiner": determiner.id}, determiner.baseline)
        seen: Counter[str] = Counter()
        for position, reading in enumerate(determiner.readings):
            name = one_line(probe_name(reading, position))
            while seen[name]:
                seen[name] += 1
                name = f"{name} ({seen[name]})"
            seen[name] += 1
            labels = {"determiner": determiner.id, "probe": name}
            yield from _states("probe_state", labels, reading.status)
            if reading.value is not None:
                yield "probe_value", labels, reading.value
            if reading.seconds is not None:
                yield "probe_duration_seconds", labels, reading.seconds


def _states(name: str, labels: dict[str, str], status: Status) -> Iterator[Sample]:
    for state in _STATES:
        yield name, {**labels, "state": state}, int(status is state)


def _escaped(text: str) -> str:
    return one_line(text).replace("\\", r"\\").replace('"', r"\"")
