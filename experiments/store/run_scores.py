"""The part of a record that finds a run's scores and curves, wherever the run has put them."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from experiments.config.unpickling import unpickled
from experiments.config.values import flattened
from experiments.store.curves import Curve, Summary, curves_among
from experiments.store.fields import Data, Folds, read_field
from experiments.store.lenient import as_mapping, as_number, as_numbers_by_name, as_text
from experiments.store.score import ASCENDING, DESCENDING, Score

FORMAT = 1  # the version of our records' layout
RESULT = "result"  # the name of a returned number, unless the run gives it another

Metrics = dict[str, dict[str, list[Any]]]  # by name, the lists of steps, values and timestamps
Points = dict[Any, float]  # a metric's value at each step


class _Found(NamedTuple):
    is_there: bool
    value: float | None = None


class RunScores(ABC):
    run: dict[str, Any]
    info: dict[str, Any]

    def _read_result(self) -> None:
        self.result = as_number(self.run.get("result"))
        result_name = as_text(self.info.get("result_name"))
        self.result_name = RESULT if result_name is None else result_name
        self._curve_ends: dict[str, float | None] | None = None  # known once `curves` are read
        self._summaries: dict[str, _Found] = {}  # by the name of a score

    @abstractmethod
    def metrics(self) -> Metrics: ...

    @cached_property
    def data(self) -> Data | None:
        return read_field(Data, self.info.get("data"))

    @cached_property
    def folds(self) -> Folds | None:
        return read_field(Folds, self.info.get("folds"))

    @cached_property
    def scores(self) -> dict[str, float | None]:
        """The scores in `info["scores"]`, by name.

        A user's script need not record a `result_name`. In a run without one, its other numbers and
        its curves' last values count as scores too.
        """
        scores = as_numbers_by_name(self.info.get("scores"))
        if not self.names_its_result:
            scores |= {name: value for name, value in self.numbers.items() if value is not None}
            for name, last_value in self.curve_ends.items():
                scores.setdefault(name, last_value)
        return scores

    @property
    def names_its_result(self) -> bool:
        return "result_name" in self.info

    @property
    def has_our_scores(self) -> bool:
        """Whether we computed its scores, and so know which way is better."""
        return self.data is not None or self.folds is not None

    @cached_property
    def numbers(self) -> dict[str, float | None]:
        """The single numbers in the run's `info` and in a dict result, by dotted name.

        A number that is NaN or infinite is given as None.
        """
        numbers = as_numbers_by_name(self.info.get("scores"))
        for values in (self._dict_result, self._other_info):
            for name, value in values.items():
                number = as_number(value)
                # JSON has no NaN or infinity, so a value of None is taken to have been one of them.
                is_nan_or_infinite = number is None and isinstance(value, float | None)
                if number is not None or is_nan_or_infinite:
                    numbers.setdefault(name, number)
        return numbers

    @property
    def returned_names(self) -> list[str]:
        """The names in `numbers` that come from `info["scores"]` or from a dict result."""
        given = [*as_mapping(self.info.get("scores")), *self._dict_result]
        return [name for name in given if name in self.numbers]

    @cached_property
    def _dict_result(self) -> dict[str, Any]:
        """The entries of a dict result, by dotted name. Empty for any other result."""
        if self.result is not None:  # the result is a single number
            return {}
        result = as_mapping(self.run.get("result"))
        return flattened(as_mapping(unpickled(result)))

    @cached_property
    def _other_info(self) -> dict[str, Any]:
        """What a script keeps in `info` outside `scores`, by dotted name."""
        is_our_experiment = self.has_our_scores and self.names_its_result
        if is_our_experiment:
            return {}
        info = dict(self.info)
        if as_mapping(info.get("scores")):
            del info["scores"]
        if info.get("format") == FORMAT:
            del info["format"]
        return flattened(as_mapping(unpickled(info)))

    def curves(self) -> dict[str, Curve]:
        """The run's metrics, followed by the lists of numbers in its `info`.

        They are not cached, since all the curves of a large store would not fit in memory.
        """
        curves = {}
        for name, metric in self.metrics().items():
            if metric["values"]:
                curves[name] = Curve(metric["steps"], metric["values"])
        for name, curve in curves_among(self._other_info).items():
            curves.setdefault(name, curve)
        self._curve_ends = {name: as_number(curve.values[-1]) for name, curve in curves.items()}
        return curves

    @property
    def curve_ends(self) -> dict[str, float | None]:
        """Each curve's last value, by the curve's name."""
        if self._curve_ends is None:
            self.curves()  # this fills in `_curve_ends`
        return self._curve_ends or {}

    @property
    def score_names(self) -> list[str]:
        """The names of the run's scores and curves, with the result's name first."""
        result_names = [] if self.result is None else [self.result_name]
        curve_names = [name for name in self.curve_ends if not Score.of_fold_metric(name)]
        return list(dict.fromkeys([*result_names, *self.scores, *curve_names]))

    def score(self, score: Score) -> float | None:
        """The run's value of that score. None if the run lacks it, or it is not finite."""
        return self._look_up(score.name).value

    def has_score(self, score: Score) -> bool:
        """Whether the run recorded the score, even if its value is NaN."""
        return self._look_up(score.name).is_there

    def _look_up(self, name: str) -> _Found:
        if name in (self.result_name, RESULT) and self.result is not None:
            return _Found(is_there=True, value=self.result)
        if name in self.numbers:
            return _Found(is_there=True, value=self.numbers[name])
        if name not in self._summaries:
            self._summaries[name] = self._summarise(name)
        return self._summaries[name]

    def _summarise(self, name: str) -> _Found:
        """The value of a score that is taken from a curve, such as the curve's last value."""
        if self._curve_ends is not None and name in self._curve_ends:
            return _Found(is_there=True, value=self._curve_ends[name])
        curves = self.curves()
        summary = Summary.parse(name, curves)
        if summary is None or not summary.fits(curves):
            return _Found(is_there=False)
        return _Found(is_there=True, value=summary.value_in(curves))

    def directed(self, score: Score) -> Score:
        """The score, with the direction that the run states for its result.

        A score that has a direction already, or is not the run's result, is returned unchanged.
        """
        lower_is_better = self.info.get("lower_is_better")
        is_stated = score.name == self.result_name and isinstance(lower_is_better, bool)
        if score.direction or not is_stated:
            return score
        return replace(score, direction=ASCENDING if lower_is_better else DESCENDING)

    def score_by_fold(self, score: Score) -> Points:
        return self.series().get(score.fold_metric, {})

    def series(self) -> dict[str, Points]:
        """Each metric by its name, without the points that are not numbers."""
        series = {}
        for name, metric in self.metrics().items():
            numbers = map(as_number, metric["values"])
            points = zip(metric["steps"], numbers, strict=False)
            series[name] = {step: number for step, number in points if number is not None}
        return series

    @property
    def baselines(self) -> dict[str, dict[str, float | None]]:
        """Each baseline's scores, by its name."""
        baselines = as_mapping(self.info.get("baselines"))
        return {name: as_numbers_by_name(scores) for name, scores in baselines.items()}
