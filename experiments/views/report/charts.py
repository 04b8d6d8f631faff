"""A chart with its words, and the charts of a sweep's keys and of a study's ranks."""

from typing import NamedTuple

from experiments.analysis.across_tables import MethodTests
from experiments.analysis.grouping import distinct
from experiments.analysis.ranking import Ranking
from experiments.store.score import Score
from experiments.views import figures
from experiments.views.text import format_value


class Chart(NamedTuple):
    name: str  # short, for the image's alternative text
    title: str
    caption: str
    png: bytes


class ChartGroup(NamedTuple):
    heading: str
    charts: list[Chart]
    notes: tuple[str, ...] = ()  # sentences that stand before the charts


def which_way_is_better(score: Score) -> str:
    return "lower is better" if score.lower_is_better else "higher is better"


def against_each_key(ranking: Ranking) -> list[Chart]:
    """The trials' scores against each swept key that varies among them."""
    results = []
    parameters_of_each_result = []
    for setting in ranking:
        for result in setting.results:
            results.append(result)
            parameters_of_each_result.append(setting.parameters)
    score = ranking[0].score
    swept_keys = distinct(key for setting in ranking for key in setting.parameters)
    caption = f"Each dot is a trial; {which_way_is_better(score)}."
    if len(swept_keys) > 1:
        caption += " Trials with the same value differ in the other keys."
    charts = []
    for key in swept_keys:
        values = [parameters.get(key) for parameters in parameters_of_each_result]
        distinct_values = {format_value(value) for value in values}
        if len(distinct_values) > 1:
            png = figures.score_against_parameter(values, results, key, score.name)
            charts.append(Chart(key, f"{score.name} by {key}", caption, png))
    return charts


def of_mean_ranks(tests: MethodTests) -> list[Chart]:
    if not tests.critical_difference:
        return []
    caption = (
        f"The methods are ranked on each {tests.noun}, and each dot is a method's mean rank. "
        "A black bar joins methods between which no difference has been shown."
    )
    png = figures.critical_difference(tests)
    return [Chart("mean ranks", "The methods by mean rank", caption, png)]
