"""A study's table, for a terminal, a page, a paper or a spreadsheet."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from experiments.views.spreadsheet import to_csv
from experiments.views.text import cell, plus_minus, table

Results = Mapping[str, Any]

_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "±": r"$\pm$",
    "[": "{[}",
    "*": "{*}",
}
_LATEX |= {
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
}


class Cell(NamedTuple):
    text: str
    is_best: bool = False


def study_rows(results: Results) -> list[list[Cell]]:
    methods, has_many = results["methods"], len({*results["measures"].values()} - {""}) > 1
    rows = [[Cell("table"), *(Cell(cell(method)) for method in methods)]]
    for name, means in results["means"].items():
        heading = Cell(cell(name) + f" ({results['measures'][name]})" * has_many)
        best, sds = results["best"].get(name, ()), results["sds"][name]
        rows.append(
            [
                heading,
                *(
                    Cell(plus_minus(means[method], sds[method]), method in best)
                    for method in methods
                ),
            ]
        )
    if results["ranks"]:
        rows.append(
            [Cell("mean rank"), *(Cell(f"{results['ranks'][method]:.2f}") for method in methods)]
        )
    return rows


def caption(results: Results, mark: str = "in bold") -> str:
    measures = ", ".join(dict.fromkeys(filter(None, results["measures"].values()))) or "result"
    has_sd = any(sd is not None for sds in results["sds"].values() for sd in sds.values())
    spread = f" ± s.d. over {results['sd_over']}" * has_sd
    return f"Mean {measures}{spread}; the best of each table is {mark}."


def as_text(results: Results) -> str:
    rows = [[each.text + " *" * each.is_best for each in row] for row in study_rows(results)]
    return "\n".join([table(rows), "", caption(results, "starred"), *results["lines"]])


def as_markdown(results: Results) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", cell(text))

    rows = [
        [f"**{escaped(text)}**" if is_best else escaped(text) for text, is_best in row]
        for row in study_rows(results)
    ]
    rows.insert(1, ["---"] * len(rows[0]))
    notes = [f"\n{escaped(line)}" for line in (caption(results), *results["lines"])]
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), *notes])


def as_latex(results: Results) -> str:
    """It needs no package."""

    def escaped(text: str) -> str:
        return cell(text).translate(str.maketrans(_LATEX))

    cells = [
        [rf"\textbf{{{escaped(text)}}}" if best else escaped(text) for text, best in row]
        for row in study_rows(results)
    ]
    head, *body = [" & ".join(row) + r" \\" for row in cells]
    if results["ranks"]:
        body.insert(-1, r"\hline")
    columns = "l" + "r" * len(results["methods"])
    tabular = [
        rf"\begin{{tabular}}{{{columns}}}",
        r"\hline",
        head,
        r"\hline",
        *body,
        r"\hline",
        r"\end{tabular}",
    ]
    described = rf"\caption{{{escaped(' '.join([caption(results), *results['lines']]))}}}"
    return "\n".join([r"\begin{table}", r"\centering", described, *tabular, r"\end{table}"])


def as_csv(results: Results) -> str:
    """With every digit."""
    methods = results["methods"]
    rows = [["table", "measure", *methods, *(f"{method} sd" for method in methods)]]
    rows += [
        [t, results["measures"][t], *means.values(), *results["sds"][t].values()]
        for t, means in results["means"].items()
    ]
    return to_csv(rows)


FORMATS = {"text": as_text, "markdown": as_markdown, "latex": as_latex, "csv": as_csv}
