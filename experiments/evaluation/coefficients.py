"""The last step of `linear_model`: one fit on all rows, and its coefficients in the table's units."""

from typing import Any

import numpy as np

from experiments.evaluation.options import Outputs
from experiments.evaluation.recording import add_artifact, record_warnings
from experiments.models.linear import PenalisedLearner
from experiments.models.saved import MODEL_FILE, SavedModel
from experiments.store.fields import Caution
from experiments.tables.dataset import Dataset
from experiments.terminal.streams import say
from experiments.tracking import Run
from experiments.views.text import table
from mlcore.linear.logistic import LogisticModel
from mlcore.linear.uncertainty import standard_errors

MOST_SHOWN = 12


def record_final_model(run: Run, data: Dataset, learner: PenalisedLearner) -> None:
    rows = data.own_rows
    model = learner.fit(data, rows, run.config["seed"])
    if Outputs.among(run.config).save_model:
        add_artifact(run, MODEL_FILE, SavedModel.of(data, model, rows).to_bytes())
    is_free, labels = learner.free_columns(model.expansion), data.labels or []
    line = model.line._replace(coefficients=model.line.coefficients[..., is_free])
    names = [name for name, free in zip(model.expansion.names, is_free, strict=True) if free]
    names.append("(intercept)" if "intercept" in names else "intercept")
    # A row for each class but the first, or one for a number.
    values = np.column_stack([np.atleast_2d(line.coefficients), np.atleast_1d(line[1])])[
        bool(labels) :
    ]

    def by_name(by_class: np.ndarray) -> dict[str, Any]:
        entries = [
            dict(zip(labels[1:], v, strict=True)) if len(labels) > 2 else v[0]
            for v in by_class.T.tolist()
        ]
        return dict(zip(names, entries, strict=True))

    run.info["coefficients"] = by_name(values)
    run.info["intercept"] = run.info["coefficients"].pop(names[-1])
    errors = None
    if isinstance(line, LogisticModel) and line.is_separable:
        message = "the classes are separable, so the coefficients are arbitrary and have no standard errors; set l2=1"
        record_warnings(run, [Caution("separable", [], message)])
    elif learner.l2 == 0 and data.weights is not None:
        say(
            "There are no standard errors: they depend on whether weights are counts, precisions or a survey's."
        )
    elif learner.l2 == 0:
        errors = standard_errors(
            model.expansion.apply(data.X[rows])[:, is_free], data.y[rows], line
        )
        run.info["standard_errors"] = by_name(errors)
    _print(names, values, errors, labels)


def _print(
    names: list[str], values: np.ndarray, errors: np.ndarray | None, labels: list[Any]
) -> None:
    if len(labels) > 2:
        say(
            f"The coefficients of each class against {labels[0]} are in the record; `show` lists them."
        )
        return
    title = f"Log odds of {labels[1]}" if labels else "On all rows"
    rows = [
        [title, "coefficient"],
        *([f"  {name}", f"{v:.4g}"] for name, v in zip(names, values[0], strict=True)),
    ]
    if errors is not None:
        for row, error in zip(
            rows, ["s.e.", *("-" if np.isnan(e) else f"{e:.3g}" for e in errors[0])], strict=True
        ):
            row.append(error)
    hidden = len(names) - 1 - MOST_SHOWN
    say(table(rows if hidden <= 0 else [*rows[: 1 + MOST_SHOWN], rows[-1]], right_from=1))
    if hidden > 0:
        say(f"  and {hidden:,} more, which `show` lists")
