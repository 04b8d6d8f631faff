"""What a ranking allows one to say: how good its winner is, and whether its lead is real.

A setting is a config apart from its seed. The rivals are the settings that the winner is tested
against.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from experiments.analysis.cautions import SharedCaution, shared_cautions
from experiments.analysis.comparisons import Comparison, RunGroup, compare_groups
from experiments.analysis.optimism import CannotCorrect, Corrected, Uncorrected, bias_corrected
from experiments.analysis.over_seeds import corrected_over_seeds
from experiments.analysis.ranking import Ranking, Setting
from experiments.store.curves import Summary, pick_in
from experiments.store.predictions import PREDICTIONS_FILE, Predictions
from experiments.store.records import DamagedRecord, Record, RunId
from experiments.store.score import Score
from mlcore import metrics
from mlcore.significance import has_spread

Read = Callable[[RunId], Record]


@dataclass(frozen=True)
class Conclusion:
    best: Setting
    rivals: list[Setting] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)  # of each rival with the best
    corrected: Corrected | None = None  # the best score, corrected for selection bias
    why_uncorrected: Uncorrected | DamagedRecord | None = None
    # The settings that lack some seed's score, but beat the best on the seeds that they have.
    unranked_ahead: list[Setting] = field(default_factory=list)
    # The best setting's runs that diverged after the step at which they are scored.
    diverged_later: list[RunId] = field(default_factory=list)
    n_pruned: int = 0  # settings that are in neither the ranking, the tests nor the correction

    @property
    def warnings(self) -> list[SharedCaution]:
        """The warnings of the best setting and its rivals.

        In each warning's list of runs, those of the best setting come first.
        """
        settings = [self.best, *self.rivals]
        runs_with_warnings = (pair for setting in settings for pair in setting.warnings.items())
        return shared_cautions(runs_with_warnings)

    @property
    def same_mean_as_best(self) -> list[Setting]:
        """The rivals whose mean equals the best setting's mean, apart from rounding errors."""
        return [each for each in self.rivals if not has_spread([each.mean, self.best.mean])]

    @property
    def tied(self) -> list[Setting]:
        """The rivals that are not shown to differ from the best."""
        pairs = zip(self.rivals, self.comparisons, strict=True)
        return [rival for rival, comparison in pairs if not comparison.is_significant]


def conclude(
    ranking: Ranking, read: Read, name_of: Callable[[Setting], str], n_pruned: int = 0
) -> Conclusion:
    """Test the winner against the rest. Runs are read one setting at a time, to spare memory."""
    complete = [setting for setting in ranking if setting.is_complete]
    with_results = [setting for setting in ranking if setting.results]
    settings = complete if complete else with_results
    best, *rivals = settings
    ahead = [setting for setting in ranking if setting.loss < best.loss]
    conclusion = Conclusion(
        best,
        rivals,
        unranked_ahead=ahead,
        diverged_later=_diverged_later(best, read),
        n_pruned=n_pruned,
    )
    if not rivals:
        return conclusion

    def group_of(setting: Setting) -> RunGroup:
        runs = [read(run_id) for run_id in setting.runs + setting.diverged]
        return RunGroup(name_of(setting), runs, is_one_setting=True)

    comparisons = compare_groups(group_of(best), map(group_of, rivals), best.score)
    conclusion = replace(conclusion, comparisons=comparisons)
    try:
        return replace(conclusion, corrected=_corrected(settings, read, best.score))
    except CannotCorrect as error:
        return replace(conclusion, why_uncorrected=error.reason)
    except DamagedRecord as error:
        return replace(conclusion, why_uncorrected=error)


def _diverged_later(setting: Setting, read: Read) -> list[RunId]:
    """The runs whose curve ends in NaN, though an earlier step of it gave them a score."""
    min_or_max = pick_in(setting.score.name)
    if min_or_max is None:  # only a curve's minimum or maximum can come from an earlier step
        return []
    run_ids = []
    for run_id in setting.runs:
        last_values = read(run_id).curve_ends
        summary = Summary.parse(setting.score.name, last_values)
        # `curve_ends` gives None for a value that is not finite.
        ends_in_nan = summary is not None and last_values[summary.curve] is None
        if ends_in_nan:
            run_ids.append(run_id)
    return run_ids


def _corrected(settings: list[Setting], read: Read, score: Score) -> Corrected:
    def predictions_of(setting: Setting) -> list[Predictions]:
        # Runs with the same setting and seed repeat each other, so the first is enough.
        first_runs = [read(seed.runs[0]) for seed in setting.seeds]
        return [_held_out(run, score) for run in first_runs]

    best_run = read(settings[0].runs[0])
    has_held_out_rows = best_run.folds is not None or PREDICTIONS_FILE in best_run.artifacts
    if not has_held_out_rows:
        return corrected_over_seeds(settings)
    in_default_direction = Score(score.name)
    if score.lower_is_better != in_default_direction.lower_is_better:
        raise CannotCorrect(Uncorrected.RANKED_BACKWARDS)
    is_by_time = best_run.config.get("time") is not None
    return bias_corrected(map(predictions_of, settings), score.name, is_by_time)


def _held_out(record: Record, score: Score) -> Predictions:
    predictions = Predictions.of(record)
    if predictions is None:
        raise CannotCorrect(Uncorrected.NO_PREDICTIONS)
    known = metrics.CLASSIFICATION_SCORES if predictions.labels else metrics.REGRESSION_SCORES
    if score.name not in known:
        raise CannotCorrect(Uncorrected.NOT_FROM_PREDICTIONS)
    return predictions
