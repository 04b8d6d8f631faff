"""What a study's tests say, in words and as JSON."""

from collections.abc import Callable, Iterator
from typing import Any

from experiments.analysis.across_tables import FEWEST_FOR_FRIEDMAN, MethodTests, WilcoxonTest
from experiments.analysis.study import Cell, StudyResults, TableResults
from experiments.config.names import counted, listing
from experiments.store.records import RunId
from experiments.views.cautions import MOST_NAMED, caution_lines, cautions_as_json


def study_lines(results: StudyResults) -> list[str]:
    unranked = [table for table in results.tables if not table.is_ranked]
    lines = [f"{table.name} is not ranked: {_why_unranked(table)}." for table in unranked]
    return [*lines, *lines_about_tests(results.tests), *warning_lines(results)]


def warning_lines(results: StudyResults) -> list[str]:
    """The runs' warnings, each with its tables. A paper's reader cannot look up a run's id."""

    def tables_label(run_ids: list[RunId]) -> str:
        warned = set(run_ids)
        names = []
        for table in results.tables:
            runs = {run_id for cell in table.cells.values() for run_id in cell.setting.runs}
            if runs & warned:
                names.append(str(table.name))
        return f"{counted(len(warned), 'run')} of {listing(names, MOST_NAMED)}"

    return caution_lines(results.warnings, tables_label)


def lines_about_tests(tests: MethodTests) -> Iterator[str]:
    if not tests.ranks:
        yield "There is nothing to compare: that takes two methods with results on one table."
        return
    n_methods = len(tests.ranks)
    if n_methods > 2:
        yield _about_friedman(tests)
    if not tests.pairs:
        yield "No Wilcoxon tests: the tables' measures differ, so their gaps cannot be ranked."
    elif tests.n_tables < tests.fewest_for_wilcoxon:
        yield (
            f"Too few tables for Wilcoxon's test: {tests.n_tables}, "
            f"and no difference can show on fewer than {tests.fewest_for_wilcoxon}."
        )
    else:
        yield from map(_about_pair, tests.pairs)


def measures_label(table: TableResults) -> str:
    return " and ".join(table.measures)


def study_as_json(results: StudyResults) -> dict[str, Any]:
    tests = results.tests
    return {
        "methods": results.methods,
        "measures": {table.name: measures_label(table) for table in results.tables},
        "means": by_cell(results, lambda cell: cell.setting.mean),
        "sds": by_cell(results, lambda cell: cell.sd),
        "sd_over": results.sd_over,
        "runs": by_cell(results, lambda cell: cell.setting.runs),
        "best": {table.name: table.best for table in results.tables if table.is_ranked},
        "ranks": tests.ranks,
        "friedman": vars(tests.friedman) if tests.friedman else None,
        "critical_difference": tests.critical_difference,
        "pairs": [vars(pair) | {"significant": pair.significant} for pair in tests.pairs],
        "warnings": cautions_as_json(results.warnings),
        "lines": study_lines(results),
    }


def by_cell(results: StudyResults, value_of: Callable[[Cell], Any]) -> dict[str, dict[str, Any]]:
    """A value for each table and method; None where the cell is empty."""
    values: dict[str, dict[str, Any]] = {}
    for table in results.tables:
        values[table.name] = dict.fromkeys(results.methods, None)
        for method, cell in table.cells.items():
            values[table.name][method] = value_of(cell)
    return values


def _why_unranked(table: TableResults) -> str:
    if len(table.measures) > 1:
        return f"its methods give {measures_label(table)}; set one `metric` under `config`"
    return "some of its trials gave no result"


def _about_friedman(tests: MethodTests) -> str:
    n_tables = tests.n_tables
    test = tests.friedman
    if test is None or not tests.has_friedman:
        return (
            f"Too few tables for Friedman's test: {n_tables}, and it needs {FEWEST_FOR_FRIEDMAN}."
        )
    if test.f is None:
        evidence = f"all rank the methods alike, exact p = {test.p_value:.2g}"
    else:
        between_methods = len(tests.ranks) - 1
        of_error = between_methods * (n_tables - 1)
        evidence = f"F({between_methods}, {of_error}) = {test.f:.2f}, p = {test.p_value:.2g}"
    finding = "the methods differ" if test.significant else "no difference is shown"
    return f"Friedman's test on {n_tables} tables: {evidence}: {finding}."


def _about_pair(pair: WilcoxonTest) -> str:
    names = " against ".join(pair.methods)
    evidence = f"by Wilcoxon's test with Holm's correction: p = {pair.p_adjusted:.2g}"
    finding = f"{pair.ahead} is better" if pair.significant else "no difference is shown"
    return f"{names}, {evidence}: {finding}."
