"""A sweep's settings, best first."""

import json
import statistics
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from experiments.analysis.summaries import grouped
from experiments.config.names import listing
from experiments.config.values import flattened
from experiments.store.filters import split_direction
from experiments.store.records import Record
from experiments.views.text import cell


class Outcome(NamedTuple):
    """The little that a ranking needs of a trial, so that 100,000 fit in memory."""

    parameters: dict[str, Any]  # the swept keys, without the seed
    run_id: int | str
    result_name: str
    result: float | None
    loss: float | None
    error: str | None
    table: str  # only results of one table and one name can be ranked together

    @classmethod
    def of(cls, record: Record, metric: str | None = None) -> Self:
        """`metric` is a score's name, with any :asc or :desc. Default: the result, or the first number in it."""
        config, error = flattened(record.config, True), record.failure
        parameters = {key: config.get(key) for key in (record.sweep.keys if record.sweep else ())}
        parameters = (record.sweep and record.sweep.parameters) or parameters
        values: dict[str, float | None] = (
            {record.result_name: record.result} if record.result is not None else {}
        )
        values |= {name: value for name, value in record.scores.items() if name not in values}
        name, direction = split_direction(metric or next(iter(values), record.result_name))
        if not metric and "result_name" in record.info:
            name = record.result_name
        if metric and name not in values and not error:
            error = f"it has no score {name}, only {listing(list(values))}"
        value = None if error else values.get(name)
        is_lower_better = direction == "asc" if direction else record.lower_is_better(name)
        loss = value if value is None or is_lower_better else -value
        return cls(parameters, record.id, name, value, loss, error, table_of(record))


def table_of(record: Record) -> str:
    """Its table and target; of a script, the files that it reads."""
    if data := record.data:
        names = [data.source, *filter(None, [record.config.get("test_data")])]
        weighted = (
            "" if (weights := record.config.get("weights")) is None else f", weighted by {weights}"
        )
        return (
            " and ".join(map(str, names))
            + (f", target {data.target}" if data.target else "")
            + weighted
        )
    inputs = record.meta.get("inputs")
    return ", ".join(inputs) if isinstance(inputs, dict) else ""


def rank(outcomes: Iterable[Outcome]) -> list[list[dict[str, Any]]]:
    """A ranking for each table and measure, by the mean over seeds.

    A failed trial has no part in it, and a setting that failed on some seed comes after all that never did.
    """
    rows = []
    for group in grouped(outcomes, lambda outcome: json.dumps(outcome.parameters)).values():
        if scored := [outcome for outcome in group if outcome.result is not None]:
            first, results = scored[0], [outcome.result or 0.0 for outcome in scored]
            row: dict[str, Any] = {
                "parameters": first.parameters,
                "table": first.table,
                "result_name": first.result_name,
            }
            row |= {
                "mean": statistics.fmean(results),
                "sd": statistics.stdev(results) if len(results) > 1 else None,
            }
            row |= {"results": results, "runs": [outcome.run_id for outcome in scored]}
            rows.append(
                row
                | {
                    "unscored": len(group) - len(scored),
                    "loss": statistics.fmean(o.loss or 0 for o in scored),
                }
            )
    alike = grouped(rows, lambda row: json.dumps([row["table"], row["result_name"]])).values()
    return [sorted(each, key=lambda row: (row["unscored"] > 0, row["loss"])) for each in alike]


def label(parameters: Mapping[str, Any]) -> str:
    return (
        " ".join(f"{key}={cell(value)}" for key, value in parameters.items()) or "the one setting"
    )
