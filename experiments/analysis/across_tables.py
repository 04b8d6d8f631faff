"""Methods compared over several tables, as Demšar (2006) advises."""

import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from experiments.analysis.ranking import Outcome, rank
from experiments.analysis.significance import LEVEL, holm
from experiments.store.records import Record

FEWEST_FOR_FRIEDMAN = 5  # with fewer tables, its p-value is too rough to go by


def study_results(outcomes: Sequence[Outcome], read: Callable[[Any], Record]) -> dict[str, Any]:
    """As plain data, with `lines` in words. A cell with a failed trial is empty, and its table is in no test."""
    tables, methods = (
        list(dict.fromkeys(o.parameters[key] for o in outcomes)) for key in ("table", "method")
    )
    rows = [row for ranking in rank(outcomes) for row in ranking if not row["unscored"]]
    cells = {
        t: {row["parameters"]["method"]: row for row in rows if row["parameters"]["table"] == t}
        for t in tables
    }
    measures = {
        table: sorted({row["result_name"] for row in cells[table].values()}) for table in tables
    }
    alike = [table for table in tables if len(measures[table]) == 1]
    whole = [table for table in alike if len(cells[table]) == len(methods)]
    lines = [f"{t} is not ranked: {_why_not(measures[t])}." for t in tables if t not in whole]
    losses = np.array([[cells[table][method]["loss"] for method in methods] for table in whole])
    # To twelve digits, so that means that differ only by rounding are ties.
    losses = np.array([float(f"{loss:.12g}") for loss in losses.flat]).reshape(
        len(whole), len(methods)
    )
    tests = compare_methods(losses, methods, len({measures[table][0] for table in whole}) <= 1)
    has_seeds = any(row["sd"] is not None for row in rows)

    def by_cell(value: Callable[[dict[str, Any]], Any]) -> dict[str, dict[str, Any]]:
        return {
            t: {m: value(cells[t][m]) if m in cells[t] else None for m in methods} for t in tables
        }

    def sd_of_folds(row: dict[str, Any]) -> float | None:
        scores = read(row["runs"][0]).series().get(f"fold.{row['result_name']}", {}).values()
        return statistics.stdev(scores) if len(scores) > 1 else None

    return {
        "methods": methods,
        "measures": {table: " and ".join(names) for table, names in measures.items()},
        "means": by_cell(lambda row: row["mean"]),
        "sds": by_cell(lambda row: row["sd"] if has_seeds else sd_of_folds(row)),
        "sd_over": "seeds" if has_seeds else "folds",
        "runs": by_cell(lambda row: row["runs"]),
        "best": {
            t: [methods[i] for i in np.flatnonzero(row == row.min())]
            for t, row in zip(whole, losses, strict=True)
        },
        **tests,
        "lines": lines + tests["lines"],
    }


def _why_not(measures: list[str]) -> str:
    if len(measures) > 1:
        return f"its methods give {' and '.join(measures)}; set one `metric` under `config`"
    return "some of its trials gave no result"


def compare_methods(
    losses: np.ndarray, methods: list[str], has_one_measure: bool = True
) -> dict[str, Any]:
    """`losses` is (tables, methods), with lower better."""
    n, k = losses.shape
    found: dict[str, Any] = {
        "ranks": {},
        "friedman": None,
        "critical_difference": None,
        "pairs": [],
    }
    if not n or k < 2:
        return found | {
            "lines": [
                "There is nothing to compare: that takes two methods with results on one table."
            ]
        }
    ranks = stats.rankdata(losses, axis=1).mean(axis=0)
    found["ranks"] = dict(zip(methods, ranks.tolist(), strict=True))
    lines = []
    if n > 1:
        studentized = stats.studentized_range.ppf(1 - LEVEL, k, np.inf) / math.sqrt(2)
        found["critical_difference"] = float(studentized * math.sqrt(k * (k + 1) / (6 * n)))
    if n > 1 and k > 2:
        found["friedman"] = _friedman(ranks, n)
    if k > 2 and n < FEWEST_FOR_FRIEDMAN:
        lines.append(
            f"Too few tables for Friedman's test: {n}, and it needs {FEWEST_FOR_FRIEDMAN}."
        )
    elif k > 2:
        test = found["friedman"]
        word = "the methods differ" if test["significant"] else "no difference is shown"
        lines.append(
            f"Friedman's test on {n} tables: chi-squared = {test['chi2']:.2f}, p = {test['p_value']:.2g}: {word}."
        )
    if not has_one_measure:
        return found | {
            "lines": [
                *lines,
                "No Wilcoxon tests: the tables' measures differ, so their gaps cannot be ranked.",
            ]
        }
    found["pairs"] = _pairs(losses, methods)
    return found | {"lines": [*lines, *_about_pairs(found["pairs"], n, math.comb(k, 2))]}


def _friedman(ranks: np.ndarray, n: int) -> dict[str, Any]:
    """With no correction for ties, and Iman and Davenport's F for the p-value."""
    k = len(ranks)
    chi2 = float(12 * n / (k * (k + 1)) * np.square(ranks - (k + 1) / 2).sum())
    is_unanimous = math.isclose(
        chi2, n * (k - 1)
    )  # F is infinite then, but the exact chance is known
    f = None if is_unanimous else (n - 1) * chi2 / (n * (k - 1) - chi2)
    p_value = (
        float(math.factorial(k)) ** (1 - n)
        if f is None
        else float(stats.f.sf(f, k - 1, (k - 1) * (n - 1)))
    )
    return {
        "chi2": chi2,
        "f": f,
        "p_value": p_value,
        "significant": p_value < LEVEL and n >= FEWEST_FOR_FRIEDMAN,
    }


def _pairs(losses: np.ndarray, methods: list[str]) -> list[dict[str, Any]]:
    pairs: list[dict[str, Any]] = []
    for a, b in combinations(range(len(methods)), 2):
        gaps = np.array([float(f"{gap:.8g}") for gap in losses[:, b] - losses[:, a]])
        signed = (np.sign(gaps) * stats.rankdata(abs(gaps))).sum()
        test = stats.wilcoxon(gaps, zero_method="zsplit") if gaps.any() else None
        pair = {
            "methods": [methods[a], methods[b]],
            "ahead": methods[a if signed > 0 else b] if signed else None,
        }
        pairs.append(
            pair
            | {"t": test and float(test.statistic), "p_value": float(test.pvalue) if test else 1.0}
        )
    adjusted = holm([pair["p_value"] for pair in pairs])
    return [
        pair | {"p_adjusted": p, "significant": p < LEVEL}
        for pair, p in zip(pairs, adjusted, strict=True)
    ]


def _about_pairs(pairs: Iterable[dict[str, Any]], n_tables: int, n_pairs: int) -> Iterator[str]:
    # Even a method that wins on every table has p = 2 / 2^n.
    if n_tables < (needed := math.floor(math.log2(2 * n_pairs / LEVEL)) + 1):
        yield f"Too few tables for Wilcoxon's test: {n_tables}, and no difference can show on fewer than {needed}."
        return
    for pair in pairs:
        word = f"{pair['ahead']} is better" if pair["significant"] else "no difference is shown"
        names = " against ".join(pair["methods"])
        yield f"{names}, by Wilcoxon's test with Holm's correction: p = {pair['p_adjusted']:.2g}: {word}."
