"""A study's results: a cell for each method on each table or task, and the overall comparison."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from experiments.analysis.across_tables import (
    MethodTests,
    compare_methods,
    without_rounding_noise,
)
from experiments.analysis.aggregates import Aggregate, Estimate, aggregate, improvements
from experiments.analysis.cautions import SharedCaution, shared_cautions
from experiments.analysis.conclusion import Read
from experiments.analysis.grouping import distinct, grouped
from experiments.analysis.ranking import Outcome, Setting, settings_among
from experiments.analysis.scales import Declared, Scale, scale_of
from experiments.store.records import RunId

# The keys of a trial's parameters. A trial has a table or a task. Below, "table" means either.
METHOD = "method"
TABLE = "table"
TASK = "task"
FEWEST_TO_AGGREGATE = 2  # an aggregate needs at least this many tables


@dataclass(frozen=True)
class Cell:
    setting: Setting
    sd: float | None
    diverged_seeds: frozenset[str] = frozenset()

    @property
    def mean(self) -> float | None:
        """The mean over seeds. None if a seed diverged: the mean of the rest would be too good."""
        return None if self.diverged_seeds else self.setting.mean

    @property
    def loss(self) -> float:
        return math.inf if self.diverged_seeds else without_rounding_noise(self.setting.loss)

    @property
    def results(self) -> list[float]:
        """The result of each seed that has not diverged."""
        return [seed.result for seed in self.setting.seeds if seed.name not in self.diverged_seeds]

    @property
    def n_seeds(self) -> int:
        return len(self.results) + len(self.diverged_seeds)

    @property
    def runs(self) -> list[RunId]:
        return self.setting.runs + self.setting.diverged


@dataclass(frozen=True)
class TableResults:
    name: str
    cells: dict[str, Cell]  # by method
    # A method that has no cell is in one of these lists.
    not_run: list[str]
    failed: list[str]  # at least one of the method's trials failed
    mixed: list[str]  # the method's runs did not all read the same data

    @property
    def measures(self) -> list[str]:
        return sorted({cell.setting.score.name for cell in self.cells.values()})

    @cached_property
    def is_ranked(self) -> bool:
        if self.not_run or self.failed or self.mixed:
            return False
        directions = {cell.setting.score.lower_is_better for cell in self.cells.values()}
        return len(self.measures) == 1 and len(directions) == 1

    @property
    def best(self) -> list[str]:
        """The methods that share the first place; none if the table is not ranked."""
        if not self.is_ranked:
            return []
        losses = {method: cell.loss for method, cell in self.cells.items() if cell.mean is not None}
        least = min(losses.values(), default=None)
        return [method for method, loss in losses.items() if loss == least]

    @property
    def has_differing_data(self) -> bool:
        """Whether its methods were scored on different files, contents or targets."""
        all_data = [cell.setting.data for cell in self.cells.values() if cell.setting.data.tables]
        return len({(data.tables, data.version, data.target) for data in all_data}) > 1


@dataclass(frozen=True)
class StudyResults:
    noun: str  # TABLE or TASK
    methods: list[str]
    tables: list[TableResults]
    sd_over: str  # "seeds"; or "folds", if each setting has only one seed
    # The fields below cover only the ranked tables.
    tests: MethodTests
    scale: Scale | None = None  # None if the tables are too few to aggregate
    aggregates: dict[str, Aggregate] = field(default_factory=dict)  # by method, on a shared scale
    # For each pair of methods, the chance that a run of the first beats a run of the second.
    improvements: dict[tuple[str, str], Estimate] = field(default_factory=dict)

    @property
    def ranked(self) -> list[TableResults]:
        return [table for table in self.tables if table.is_ranked]

    @property
    def cells(self) -> list[Cell]:
        return [cell for table in self.tables for cell in table.cells.values()]

    @property
    def warnings(self) -> list[SharedCaution]:
        settings = [cell.setting for cell in self.cells]
        cautions_of_runs = (entry for setting in settings for entry in setting.warnings.items())
        return shared_cautions(cautions_of_runs)


def study_results(outcomes: Sequence[Outcome], read: Read, scale: Declared = None) -> StudyResults:
    noun = TASK if TASK in outcomes[0].parameters else TABLE
    methods = distinct(outcome.parameters[METHOD] for outcome in outcomes)
    tables, sd_over = _tables(outcomes, noun, methods, read)
    ranked = [table for table in tables if table.is_ranked]
    found_scale = _scale(ranked, declared=scale)
    tests = _tests(ranked, methods, found_scale)
    tests = replace(tests, noun=noun)
    results = StudyResults(noun, methods, tables, sd_over, tests, found_scale)
    if found_scale is None or not found_scale.is_shared:
        return results
    return _with_aggregates(results, found_scale)


def _tables(
    outcomes: Sequence[Outcome], noun: str, methods: list[str], read: Read
) -> tuple[list[TableResults], str]:
    """The tables, and whether the standard deviations are taken over "seeds" or over "folds"."""

    def place_of(each: Outcome | Setting) -> tuple[str, str]:
        return each.parameters[noun], each.parameters[METHOD]

    all_settings = settings_among(outcomes)
    settings_by_place = grouped(all_settings, place_of)
    tried_places = {place_of(outcome) for outcome in outcomes}
    # A run with no known seed counts as having a seed of its own.
    seed_of_run = {each.run_id: each.seed or f"run {each.run_id}" for each in outcomes}
    has_several_seeds = any(
        len(setting.seeds) + len(setting.diverged) > 1 for setting in all_settings
    )

    def cell_of(setting: Setting) -> Cell:
        if setting.diverged:
            seeds = frozenset(seed_of_run[run_id] for run_id in setting.diverged)
            return Cell(setting, sd=None, diverged_seeds=seeds)
        sd = setting.sd if has_several_seeds else _sd_over_folds(setting, read)
        return Cell(setting, sd)

    tables = []
    for name in distinct(outcome.parameters[noun] for outcome in outcomes):
        table = TableResults(name, cells={}, not_run=[], failed=[], mixed=[])
        for method in methods:
            settings = settings_by_place.get((name, method), [])
            if (name, method) not in tried_places:
                table.not_run.append(method)
            elif len(settings) > 1:  # runs on different data form separate settings
                table.mixed.append(method)
            elif not settings or _has_failed_trials(settings[0]):
                table.failed.append(method)
            else:
                table.cells[method] = cell_of(settings[0])
        tables.append(table)
    sd_over = "seeds" if has_several_seeds else "folds"
    return tables, sd_over


def _has_failed_trials(setting: Setting) -> bool:
    n_failed = setting.n_unscored - len(setting.diverged)  # a diverged trial is unscored too
    return n_failed > 0


def _sd_over_folds(setting: Setting, read: Read) -> float | None:
    (seed,) = setting.seeds
    record = read(seed.runs[0])
    scores = record.score_by_fold(setting.score).values()
    return statistics.stdev(scores) if len(scores) > 1 else None


def _scale(ranked: list[TableResults], declared: Declared) -> Scale | None:
    if len(ranked) < FEWEST_TO_AGGREGATE:
        return None
    settings = {table.name: [cell.setting for cell in table.cells.values()] for table in ranked}
    return scale_of(settings, declared)


def _tests(ranked: list[TableResults], methods: list[str], scale: Scale | None) -> MethodTests:
    losses = np.empty((len(ranked), len(methods)))
    for row, table in enumerate(ranked):
        width = scale.width(table.name) if scale else 1
        losses[row] = [table.cells[method].loss / width for method in methods]
    measures = {measure for table in ranked for measure in table.measures}
    is_on_one_scale = scale is not None and scale.is_shared
    are_losses_comparable = len(measures) <= 1 or is_on_one_scale
    return compare_methods(losses, methods, are_losses_comparable=are_losses_comparable)


def _with_aggregates(results: StudyResults, scale: Scale) -> StudyResults:
    gains = {}
    aggregates = {}
    for method in results.methods:
        gains[method] = [_gains(table, method, scale) for table in results.ranked]
        aggregated = aggregate(gains[method])
        # Where lower is better, a gain is a negated score. Give the aggregate the score's sign.
        aggregates[method] = aggregated.negated if scale.lower_is_better else aggregated
    return replace(results, aggregates=aggregates, improvements=improvements(gains))


def _gains(table: TableResults, method: str, scale: Scale) -> list[float]:
    """Each seed's score on the shared scale, signed so that higher is better."""
    cell = table.cells[method]
    sign = -1 if scale.lower_is_better else 1
    scores = [scale.normalised(table.name, result) for result in cell.results]
    gains = [sign * without_rounding_noise(score) for score in scores]
    worst_gains = [-math.inf] * len(cell.diverged_seeds)
    return gains + worst_gains
