"""What a study's tests say, in words and as JSON."""

from collections.abc import Callable, Iterator
from typing import Any

from experiments.analysis.across_tables import FEWEST_FOR_FRIEDMAN, MethodTests, WilcoxonTest
from experiments.analysis.grouping import distinct, grouped
from experiments.analysis.study import Cell, StudyResults, TableResults
from experiments.config.names import counted, listing
from experiments.store.records import RunId
from experiments.views.assumptions import assumption_lines, flattery_lines
from experiments.views.cautions import MOST_NAMED, caution_lines, cautions_as_json, repeat_lines
from experiments.views.study_aggregates import aggregate_lines, aggregates_as_json
from experiments.views.study_winner import winner_lines


def study_lines(results: StudyResults) -> list[str]:
    seeds = [seed for cell in results.cells for seed in cell.setting.seeds]
    return [
        *winner_lines(results),
        *_unranked_lines(results),
        *_divergence_lines(results),
        *lines_about_tests(results.tests),
        *aggregate_lines(results),
        *_score_caution_lines(results),
        *_different_data_lines(results),
        *repeat_lines(seeds),
        *study_warning_lines(results),
    ]


def _unranked_lines(results: StudyResults) -> list[str]:
    unranked = [table for table in results.tables if not table.is_ranked]
    lines = []
    for reason, tables in grouped(unranked, _why_unranked).items():
        names = listing([table.name for table in tables], MOST_NAMED)
        verb = "are" if len(tables) > 1 else "is"
        lines.append(f"{names} {verb} not ranked: {reason}.")
    return lines


def _divergence_lines(results: StudyResults) -> list[str]:
    tables_by_method: dict[str, list[str]] = {}
    for table in results.tables:
        for method, cell in table.cells.items():
            if cell.diverged_seeds:
                tables_by_method.setdefault(method, []).append(table.name)
    lines = []
    for method, names in tables_by_method.items():
        line = f"{method} diverged on {listing(names, MOST_NAMED)}: its score is NaN or infinite."
        line += " It comes last there"
        if results.aggregates:
            line += (
                ", and a diverged run counts as the worst"
                " in the IQM and the probability of improvement"
            )
        lines.append(line + ".")
    return lines


def _score_caution_lines(results: StudyResults) -> list[str]:
    lines = []
    for cell in results.cells:
        setting = cell.setting
        lines += assumption_lines(setting.score, setting.assumption)
        lines += flattery_lines(setting.score)
    return distinct(lines)


def _different_data_lines(results: StudyResults) -> list[str]:
    names = [table.name for table in results.tables if table.has_differing_data]
    if not names:
        return []
    return [f"On {listing(names, MOST_NAMED)}, the methods were not scored on the same data."]


def study_warning_lines(results: StudyResults, spells_out_all: bool = False) -> list[str]:
    """The runs' warnings, labelled by table, since a run id tells a paper's reader nothing."""

    def tables_label(run_ids: list[RunId]) -> str:
        warned = set(run_ids)
        names = []
        for table in results.tables:
            runs = {run_id for cell in table.cells.values() for run_id in cell.runs}
            if runs & warned:
                names.append(str(table.name))
        return f"{counted(len(warned), 'run')} of {listing(names, MOST_NAMED)}"

    return caution_lines(results.warnings, tables_label, spells_out_all)


def lines_about_tests(tests: MethodTests) -> Iterator[str]:
    noun = tests.noun
    if not tests.ranks:
        yield f"There is nothing to compare: two methods need results on the same {noun}."
        return
    n_methods = len(tests.ranks)
    if n_methods > 2:
        yield _about_friedman(tests)
    if not tests.pairs:
        yield f"No Wilcoxon tests: the {noun}s' measures differ, so their gaps cannot be ranked."
    elif tests.n_tables < tests.fewest_for_wilcoxon:
        yield (
            f"Too few {noun}s for Wilcoxon's test: {tests.n_tables}, "
            f"and no difference can show on fewer than {tests.fewest_for_wilcoxon}."
        )
    else:
        yield from map(_about_pair, tests.pairs)


def measures_label(table: TableResults) -> str:
    return " and ".join(table.measures)


def study_as_json(results: StudyResults, lines: list[str]) -> dict[str, Any]:
    tests = results.tests
    return {
        "methods": results.methods,
        "measures": {table.name: measures_label(table) for table in results.tables},
        "means": by_cell(results, lambda cell: cell.mean),
        "sds": by_cell(results, lambda cell: cell.sd),
        "sd_over": results.sd_over,
        "runs": by_cell(results, lambda cell: cell.runs),
        "seeds": by_cell(results, lambda cell: cell.n_seeds),
        "best": {table.name: table.best for table in results.tables if table.is_ranked},
        "ranks": tests.ranks,
        "friedman": vars(tests.friedman) if tests.friedman else None,
        "critical_difference": tests.critical_difference,
        "pairs": [vars(pair) | {"significant": pair.significant} for pair in tests.pairs],
        **aggregates_as_json(results),
        "warnings": cautions_as_json(results.warnings),
        "lines": lines,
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
        return f"the methods give {measures_label(table)}; name one score with --metric"
    if table.failed:
        return f"some trials of {listing(table.failed, MOST_NAMED)} gave no result"
    if table.not_run:
        return f"there is no result of {listing(table.not_run, MOST_NAMED)}"
    if table.mixed:
        return f"the runs of {listing(table.mixed, MOST_NAMED)} did not all read the same data"
    measure = measures_label(table)
    return f"the methods disagree on which way is better; give --metric {measure}:asc or :desc"


def _about_friedman(tests: MethodTests) -> str:
    n_tables = tests.n_tables
    nouns = f"{tests.noun}s"
    test = tests.friedman
    if test is None or not tests.has_friedman:
        return (
            f"Too few {nouns} for Friedman's test: {n_tables}, and it needs {FEWEST_FOR_FRIEDMAN}."
        )
    if test.f is None:
        evidence = f"each ranks the methods in the same order, exact p = {test.p_value:.2g}"
    else:
        df_methods = len(tests.ranks) - 1  # degrees of freedom
        df_error = df_methods * (n_tables - 1)
        evidence = f"F({df_methods}, {df_error}) = {test.f:.2f}, p = {test.p_value:.2g}"
    finding = "the methods differ" if test.significant else "no difference is shown"
    return f"Friedman's test on {n_tables} {nouns}: {evidence}: {finding}."


def _about_pair(pair: WilcoxonTest) -> str:
    names = " against ".join(pair.methods)
    evidence = f"by Wilcoxon's test with Holm's correction: p = {pair.p_adjusted:.2g}"
    finding = f"{pair.ahead} is better" if pair.significant else "no difference is shown"
    return f"{names}, {evidence}: {finding}."
