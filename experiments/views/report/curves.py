"""A section's curves: which are drawn, for which settings, and what the page says of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from experiments.analysis.bands import Band, Trace, band_over
from experiments.analysis.grouping import distinct, grouped, seed_of
from experiments.config.names import counted, listing
from experiments.store.curves import Summary
from experiments.store.records import Record
from experiments.store.score import Score, by_likely_interest
from experiments.views.bands_picture import Line, bands_picture
from experiments.views.rankings import parameters_label
from experiments.views.report.charts import Chart, which_way_is_better
from experiments.views.text import format_value

MOST_SETTINGS = 6  # in one chart; more bands could not be told apart
MOST_CURVES = 9  # three rows of charts
MOST_NAMED = 6  # in the sentence that lists the curves left out


@dataclass(frozen=True)
class SettingRuns:
    parameters: dict[str, Any]
    runs: list[Record]
    has_diverged: bool = False  # on some seed

    @property
    def seeds(self) -> list[list[Record]]:
        """The runs, grouped by seed. Runs with the same seed repeat each other."""
        return list(grouped(self.runs, seed_of).values())


@dataclass(frozen=True)
class Curves:
    charts: list[Chart]
    notes: list[str]  # on how to read the charts
    left_out: list[str]  # sentences on the curves that are not drawn


def curves_of(settings: Sequence[SettingRuns], score: Score) -> Curves:
    """The charts of the first few settings, starting with the curves that `score` comes from."""
    drawn = settings[:MOST_SETTINGS]
    records = [record for setting in drawn for record in setting.runs]
    all_names = _curve_names(drawn, score)
    names = all_names[:MOST_CURVES]

    lines_by_name: dict[str, list[Line]] = {name: [] for name in names}
    for position, setting in enumerate(drawn):
        label = _label(setting, settings)
        colour = f"C{position}"  # matplotlib's name for a colour in its cycle
        for name, band in _bands(setting, names).items():
            lines_by_name[name].append(Line(label, colour, band, setting.has_diverged))

    charts = []
    joined_lines = []  # all but the scores by fold, whose points are drawn as separate dots
    for name, lines in lines_by_name.items():
        if lines:
            charts.append(_chart(name, lines, _step_name(name, records)))
        if not Score.of_fold_metric(name):
            joined_lines += lines
    notes = _reading_notes(joined_lines)
    if len(settings) > len(drawn):
        notes.append(
            f"Only the first {len(drawn)} of {len(settings):,} settings are drawn; "
            "use filters to choose others."
        )
    without_numbers = [name for name in names if not lines_by_name[name]]
    surplus = all_names[MOST_CURVES:]
    return Curves(charts, notes, _left_out_sentences(without_numbers, surplus))


def _chart(name: str, lines: list[Line], step_name: str) -> Chart:
    fold_score = Score.of_fold_metric(name)
    score = fold_score or Score(name)
    if fold_score:
        caption = "Each dot scores a model on one part of the rows, which it was not trained on"
    else:
        caption = f"What the runs logged at each {step_name}"
    if score.is_directed_by_name:
        caption += f"; {which_way_is_better(score)}"
    if fold_score and any(line.band.n_seeds > 1 for line in lines):
        caption += ". A dot is a mean over seeds; its bar runs from the lowest seed to the highest"
    png = bands_picture(lines, name, step_name)
    return Chart(name, f"{score.name} by {step_name}", f"{caption}.", png)


def _left_out_sentences(without_numbers: list[str], surplus: list[str]) -> list[str]:
    sentences = []
    if without_numbers:
        sentences.append(f"There is no finite number to draw in {listing(without_numbers)}.")
    if surplus:
        names = listing(surplus, MOST_NAMED)
        sentences.append(f"Curves left out: {names}. Use --metric to put a curve first.")
    return sentences


def _curve_names(settings: Sequence[SettingRuns], score: Score) -> list[str]:
    """The curves' names, the likeliest to matter first.

    Of the curves that hold a score for each fold, only the curve of `score` is included.
    """
    records = [record for setting in settings for record in setting.runs]
    logged = distinct(name for record in records for name in record.curve_ends)
    sources_of_score: list[str | None] = [score.fold_metric]
    summary = Summary.parse(score.name, logged)
    if summary:
        sources_of_score += [summary.curve, summary.chosen_on]
    others = by_likely_interest(name for name in logged if not Score.of_fold_metric(name))
    single_points = _single_points(records[0])
    others.sort(key=lambda name: name in single_points)  # single points go last
    candidates = [*sources_of_score, *others]
    return distinct(name for name in candidates if name is not None and name in logged)


def _single_points(record: Record) -> set[str]:
    """The names of the run's one-point curves. A table shows such a value better than a chart."""
    return {name for name, curve in record.curves().items() if len(curve.values) == 1}


def _bands(setting: SettingRuns, names: list[str]) -> dict[str, Band]:
    """The setting's band for each of the named curves that has a number to draw."""
    runs_by_seed = []  # each run is held as {curve name: trace}
    for records in setting.seeds:
        runs_by_seed.append([_traces(record, names) for record in records])
    bands = {}
    for name in names:
        traces_by_seed = []
        for runs in runs_by_seed:
            traces_by_seed.append([run[name] for run in runs if name in run])
        band = band_over(traces_by_seed)
        if band:
            bands[name] = band
    return bands


def _traces(record: Record, names: list[str]) -> dict[str, Trace]:
    return {name: Trace.of(curve) for name, curve in record.curves().items() if name in names}


def _label(setting: SettingRuns, all_settings: Sequence[SettingRuns]) -> str:
    """The parameters in which the setting differs from the others, and its number of seeds."""
    differing = {}
    for key, value in setting.parameters.items():
        texts = {format_value(other.parameters.get(key, "")) for other in all_settings}
        if len(texts) > 1:
            differing[key] = value
    seeds = counted(len(setting.seeds), "seed")
    if setting.has_diverged:
        seeds += ", diverged"
    if not setting.parameters:
        return seeds
    shown = differing or setting.parameters  # all of them, if none differs
    return f"{parameters_label(shown)} ({seeds})"


def _step_name(curve_name: str, records: list[Record]) -> str:
    if Score.of_fold_metric(curve_name):
        return "fold"
    are_built_in_experiments = all(record.installed_experiment for record in records)
    return "epoch" if are_built_in_experiments and curve_name.endswith(".loss") else "step"


def _reading_notes(lines: list[Line]) -> list[str]:
    notes = []
    if any(line.band.n_seeds > 1 for line in lines):
        notes.append(
            "A curve is a setting's mean over its seeds. Its band runs from the lowest seed to the "
            "highest, and is no confidence interval."
        )
    if any(line.band.lacks_seeds for line in lines):
        notes.append(
            "Where a seed has not started, has stopped or is NaN, the curve breaks and goes on "
            "dotted, as the mean of the others. The strip below counts the seeds in each mean."
        )
    have_diverged = [line.has_diverged for line in lines]
    if any(have_diverged) and not all(have_diverged):
        notes.append("A setting that diverged may run off the chart.")
    return notes
