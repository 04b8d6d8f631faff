"""What a ranking allows one to say: how good its winner is, and whether its lead is real."""

from collections.abc import Callable, Iterator
from typing import Any

from experiments.analysis.optimism import bias_corrected
from experiments.analysis.ranking import label
from experiments.analysis.significance import Group, compare_groups
from experiments.store.predictions import Predictions
from experiments.store.records import DamagedRecord, Record
from experiments.views.text import mean_and_sd, score
from mlcore import metrics

MOST_NAMED = 5

Row = dict[str, Any]
Read = Callable[[Any], Record]


def conclude(ranking: list[Row], read: Read) -> dict[str, Any]:
    """As plain data, with `lines` in words. Runs are read a setting at a time, so a large sweep takes little memory."""
    rows = [row for row in ranking if not row["unscored"]] or ranking
    best, metric = rows[0], rows[0]["result_name"]
    found = {
        "table": best["table"],
        "result_name": metric,
        "best": best["parameters"],
        "corrected": None,
    }
    found |= {
        "comparisons": [],
        "tied": [],
        "lines": [
            f"Best: {label(best['parameters'])}, with {metric} {mean_and_sd(best['results'])}."
        ],
    }
    if len(rows) == 1:
        return found | (
            {}
            if best["parameters"]
            else {"lines": [f"One setting, with {metric} {mean_and_sd(best['results'])}."]}
        )
    try:
        found["corrected"] = corrected = _corrected(rows, read, metric)
        named = f"{score(corrected['score'])} (95% interval {score(corrected['low'])} to {score(corrected['high'])}"
        line = f"Corrected for choosing the best of {len(rows):,}: {metric} {named}, resampling {corrected['unit']})."
    except (LookupError, DamagedRecord) as error:
        line = f"The best of {len(rows):,} scores is optimistic, and this one is not corrected: {error}."
    groups = (Group(label(row["parameters"]), [*map(read, row["runs"])]) for row in rows)
    found["comparisons"] = comparisons = compare_groups(next(groups), groups, metric)
    found["tied"] = [
        row["parameters"]
        for row, c in zip(rows[1:], comparisons, strict=True)
        if not c.get("significant")
    ]
    found["lines"] += [line, *_about_the_lead(comparisons, metric)]
    return found


def _corrected(rows: list[Row], read: Read, metric: str) -> dict[str, Any]:
    def predictions(run_id: Any) -> Predictions:
        if not (found := Predictions.of(read(run_id))):
            raise LookupError("its runs keep no held-out predictions")
        if metric not in (
            metrics.CLASSIFICATION_SCORES if found.labels else metrics.REGRESSION_SCORES
        ):
            raise LookupError(f"{metric} does not follow from the held-out predictions")
        return found

    if rows[0]["loss"] != rows[0]["mean"] * (1 if metrics.lower_is_better(metric) else -1):
        raise LookupError(f"it is ranked by the worst {metric}")
    if not (
        corrected := bias_corrected(([*map(predictions, row["runs"])] for row in rows), metric)
    ):
        raise LookupError("there are too few rows or groups")
    return corrected._asdict()


def _about_the_lead(comparisons: list[dict[str, Any]], metric: str) -> Iterator[str]:
    second = comparisons[0]
    if not second["paired"]:
        yield f"Its lead over {second['name']} is not tested: {second['reason']}."
    else:
        word = "is real" if second["significant"] else "may be chance"
        size = f"{abs(second['difference']):.2g} in {metric}, p = {second['p_adjusted']:.2g}"
        yield f"Its lead over {second['name']} {word}: {size} over {second['n_folds']:,} folds."
    paired = [each for each in comparisons if each["paired"]]
    if tied := [each["name"] for each in paired if not each["significant"]]:
        more = f"; and {len(tied) - MOST_NAMED:,} more" if len(tied) > MOST_NAMED else ""
        yield f"Cannot be told from the best ({len(tied):,} of {len(paired):,}): {'; '.join(tied[:MOST_NAMED])}{more}."
    if paired and (others := [each for each in comparisons if not each["paired"]]):
        yield f"Not tested against the best ({len(others):,}): {others[0]['reason']}."
