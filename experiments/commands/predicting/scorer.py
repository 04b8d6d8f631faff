"""A saved model's answers for a table, a block at a time, and the columns that show them."""

import numpy as np

from experiments.analysis.decisions.flagging import flags_at_or_above, flags_of_top
from experiments.commands.predicting.deciding import Rules
from experiments.models.answers import Answers
from experiments.models.effects import Explainer
from experiments.models.saved import SavedModel
from experiments.terminal.progress import ProgressBar
from experiments.views.decisions import tie_line
from experiments.views.reasons import reason_columns
from experiments.views.scored_rows import Columns


class Scorer:
    def __init__(
        self, saved: SavedModel, rules: Rules, run_id: object, explains: bool, n_reasons: int
    ) -> None:
        self.saved = saved
        self.rules = rules
        self.top_flags: np.ndarray | None = None  # for --top: one for each row of the file
        self._shows_all_effects = explains
        self._n_reasons = n_reasons
        self._explainer = Explainer(saved, run_id) if explains or n_reasons else None
        self._n_answered = 0
        self._n_explained = 0
        if self._explainer:
            self._n_reasons = min(n_reasons, len(self._explainer.names))

    def headings(self) -> list[str]:
        headings = ["prediction"]
        are_probabilities = self.saved.model.gives_probabilities or self.rules.calibrator
        output = "probability" if are_probabilities else "score"
        if self.saved.labels:
            headings += [f"{output}_{label}" for label in self.saved.labels]
        if self.rules.intervals:
            headings += ["low", "high"]
        headings += [f"reason_{number}" for number in range(1, self._n_reasons + 1)]
        if self._explainer and self._shows_all_effects:
            headings += self._explainer.headings
        return headings

    def flag_top(self, risks: np.ndarray, share: float) -> None:
        """Choose the rows that --top flags, given every row's score for the positive class."""
        self.top_flags = flags_of_top(risks, share)
        # Tell the user if several rows tie at the cut-off, and only some of them are flagged.
        lowest_flagged_risk = risks[self.top_flags].min()
        flags_of_tied = self.top_flags[risks == lowest_flagged_risk]
        n_tied = len(flags_of_tied)
        n_flagged = int(flags_of_tied.sum())
        if n_flagged < n_tied:
            self.rules.expectations.append(tie_line(n_tied, n_flagged))

    def answer(self, X: np.ndarray) -> Answers:
        """The answers for the file's next rows."""
        outputs = self.rules.corrected(self.saved.model.predict(X))
        if self.saved.labels:
            predicted = self._classes(X, outputs)
        else:
            predicted = outputs[:, 0]  # a regression model has a single output
        self._n_answered += len(X)
        return Answers(X, outputs, predicted, self._bounds(X, predicted))

    def _classes(self, X: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        decision = self.rules.decision
        positive = self.saved.positive
        if self.top_flags is not None:
            start = self._n_answered
            flags = self.top_flags[start : start + len(X)]
        elif decision:
            flags = flags_at_or_above(outputs[:, positive], decision.threshold)
        elif self.rules.calibrator:
            return outputs.argmax(axis=1)
        else:
            return self.saved.model.classify(X, outputs)
        negative = 1 - positive  # the two classes are 0 and 1
        return np.where(flags, positive, negative)

    def _bounds(self, X: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Each row's interval as (n, 2), low then high. Without --interval, the shape is (n, 0)."""
        intervals = self.rules.intervals
        if intervals is None:
            return np.empty((len(X), 0))
        spread = self.saved.model.spread(X) if intervals.uses_spread else None
        # An interval's width depends on how hard the row is to predict. The model's spread
        # measures that; without a spread, the predicted value stands in for it.
        hardness = predicted if spread is None else spread
        half_widths = intervals.widths.half_widths(hardness)
        return np.column_stack([predicted - half_widths, predicted + half_widths])

    def columns(self, answers: Answers) -> Columns:
        """The values under each of the headings."""
        columns = answers.outputs.T.tolist()  # each class's probabilities, or the predicted numbers
        if self.saved.labels:
            labels = np.array(self.saved.labels, object)[answers.predicted]
            columns.insert(0, labels.tolist())
        columns += answers.bounds.T.tolist()
        if self._explainer:
            columns += self._explanations(self._explainer, answers)
        return columns

    def _explanations(self, explainer: Explainer, answers: Answers) -> Columns:
        first_row = self._n_explained + 1
        self._n_explained += len(answers.X)
        with ProgressBar(f"Explaining rows {first_row:,} to {self._n_explained:,}") as bar:
            classes = explainer.classes(answers.outputs)
            explained = explainer.explain(answers.X, classes, bar)
        effects = explained[:, 1:]  # column 0 holds the base value, to which the effects add
        columns = reason_columns(self.saved, explainer, answers.X, effects, self._n_reasons)
        if self._shows_all_effects:
            without_negative_zeros = explained + 0.0  # -0.0 + 0.0 is 0.0
            columns += without_negative_zeros.T.tolist()
        return columns
