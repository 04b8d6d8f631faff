"""A study's table, for a terminal, a page, a paper or a spreadsheet."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from experiments.analysis.grouping import distinct
from experiments.analysis.study import Cell, StudyResults, TableResults
from experiments.views.spreadsheet import to_csv
from experiments.views.study_aggregates import aggregate_rows
from experiments.views.study_findings import by_cell, measures_label
from experiments.views.text import format_score, format_value, plus_minus, table

_MARKDOWN_SIGN = re.compile(r"[\\`*_\[\]<>|&$~#]")  # any one character that may be markup
_LATEX_ESCAPES = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},  # such as \&
    **{sign: f"${sign}$" for sign in "<>|"},  # such as $<$
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    # At the start of a row, these two would be read as options of the \\ that ends the row above.
    "[": "{[}",
    "*": "{*}",
}


class Entry(NamedTuple):
    text: str
    is_best: bool = False


def study_rows(results: StudyResults) -> list[list[Entry]]:
    """The headings, a row for each table of data, and any mean ranks and aggregates."""
    method_headings = [Entry(format_value(method)) for method in results.methods]
    rows = [[Entry(results.noun), *method_headings]]
    has_several_measures = len(_measures(results)) > 1
    most_seeds = max((each.n_seeds for each in results.cells), default=0)
    for row in results.tables:
        heading = format_value(row.name)
        if has_several_measures:
            heading += f" ({measures_label(row)})"
        entries = [_entry(row, method, most_seeds) for method in results.methods]
        rows.append([Entry(heading), *entries])
    if results.tests.ranks:
        ranks = [Entry(f"{rank:.2f}") for rank in results.tests.ranks.values()]
        rows.append([Entry("mean rank"), *ranks])
    for texts in aggregate_rows(results):
        rows.append([Entry(text) for text in texts])
    return rows


def caption(results: StudyResults, mark: str = "in bold") -> str:
    measures = ", ".join(_measures(results)) or "result"
    subject = f"Mean {measures}"
    if any(each.sd is not None for each in results.cells):
        subject += f" ± s.d. over {_spread_over(results)}"
    if len(results.methods) == 1:
        return f"{subject}."
    return f"{subject}; the best of each {results.noun} is {mark}."


def _spread_over(results: StudyResults) -> str:
    if results.sd_over != "seeds":
        return results.sd_over
    counts = [each.n_seeds for each in results.cells]
    if min(counts) == max(counts):
        return f"{min(counts):,} seeds"
    return f"{min(counts):,} to {max(counts):,} seeds"


def as_text(results: StudyResults, findings: list[str]) -> str:
    rows = _formatted_rows(results, _entry_in_text)
    return "\n".join([table(rows), "", caption(results, "starred"), *findings])


def as_markdown(results: StudyResults, findings: list[str]) -> str:
    headings, *body = _formatted_rows(results, _entry_in_markdown)
    rule = ["---"] * len(headings)
    lines = ["| " + " | ".join(row) + " |" for row in [headings, rule, *body]]
    notes = [caption(results), *findings]
    paragraphs = ["\n".join(lines)]
    paragraphs += [_escaped_for_markdown(note) for note in notes]
    return "\n\n".join(paragraphs)


def as_latex(results: StudyResults, findings: list[str]) -> str:
    """A table that needs no LaTeX package.

    The findings go below the table, not in its caption, since TeX refuses a long caption.
    """
    rows = _formatted_rows(results, _entry_in_latex)
    headings, *body = [" & ".join(row) + r" \\" for row in rows]
    n_tables = len(results.tables)
    has_summary_rows = len(body) > n_tables  # of mean ranks and aggregates
    if has_summary_rows:
        body.insert(n_tables, r"\hline")
    alignments = "l" + "r" * len(results.methods)
    notes = _escaped_for_latex(" ".join(findings))
    lines = [
        r"\begin{table}",
        r"\centering",
        r"\caption{" + _escaped_for_latex(caption(results)) + "}",
        r"\begin{tabular}{" + alignments + "}",
        r"\hline",
        headings,
        r"\hline",
        *body,
        r"\hline",
        r"\end{tabular}",
        r"\par\smallskip{\footnotesize\raggedright " + notes + r"\par}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def as_csv(results: StudyResults, findings: list[str]) -> str:
    """The means and standard deviations, with every digit. CSV has no place for the findings."""
    # The mean of a method that diverged is written as NaN. A missing result is left blank.
    means = by_cell(results, lambda each: math.nan if each.mean is None else each.mean)
    sds = by_cell(results, lambda each: each.sd)
    sd_headings = [f"{method} sd" for method in results.methods]
    rows = [[results.noun, "measure", *results.methods, *sd_headings]]
    for row in results.tables:
        numbers = [*means[row.name].values(), *sds[row.name].values()]
        rows.append([row.name, measures_label(row), *numbers])
    return to_csv(rows)


def beside_csv(results: StudyResults, findings: list[str]) -> str:
    """What the CSV leaves out, as text."""
    aggregates = aggregate_rows(results)
    if not aggregates:
        return "\n".join(findings)
    headings = ["", *results.methods]
    return "\n".join([table([headings, *aggregates]), *findings])


FORMATS = {"text": as_text, "markdown": as_markdown, "latex": as_latex, "csv": as_csv}


def _measures(results: StudyResults) -> list[str]:
    return distinct(measures_label(each) for each in results.tables if each.measures)


def _entry(row: TableResults, method: str, most_seeds: int) -> Entry:
    if method not in row.cells:
        return Entry(format_score(None))
    found = row.cells[method]
    has_rivals = len(row.cells) > 1
    is_best = method in row.best and has_rivals
    return Entry(_cell_text(found, most_seeds), is_best)


def _cell_text(found: Cell, most_seeds: int) -> str:
    if not found.diverged_seeds:
        text = plus_minus(found.mean, found.sd)
        if found.n_seeds < most_seeds:
            text += f" ({found.n_seeds:,} of {most_seeds:,} seeds)"
        return text
    all_seeds_diverged = not found.results
    if all_seeds_diverged:
        return "diverged"
    return f"diverged ({len(found.diverged_seeds):,} of {found.n_seeds:,})"


def _formatted_rows(results: StudyResults, format_entry: Callable[[Entry], str]) -> list[list[str]]:
    return [[format_entry(entry) for entry in row] for row in study_rows(results)]


def _entry_in_text(entry: Entry) -> str:
    return f"{entry.text} *" if entry.is_best else entry.text


def _entry_in_markdown(entry: Entry) -> str:
    text = _escaped_for_markdown(entry.text)
    return f"**{text}**" if entry.is_best else text


def _entry_in_latex(entry: Entry) -> str:
    text = _escaped_for_latex(entry.text)
    return r"\textbf{" + text + "}" if entry.is_best else text


def _escaped_for_markdown(text: str) -> str:
    return _MARKDOWN_SIGN.sub(lambda sign: "\\" + sign.group(), format_value(text))


def _escaped_for_latex(text: str) -> str:
    escapes = str.maketrans(_LATEX_ESCAPES)
    escaped = format_value(text).translate(escapes)
    return escaped.replace("--", "-{}-")  # TeX would print the -- of --option as a dash
