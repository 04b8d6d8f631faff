"""The sentence that names a study's winner, and says whether a test bears it out."""

from experiments.analysis.across_tables import MethodTests
from experiments.analysis.study import StudyResults
from experiments.config.names import counted, listing
from experiments.views.cautions import MOST_NAMED


def winner_lines(results: StudyResults) -> list[str]:
    """A line on the method with the best mean rank; none if nothing is ranked."""
    ranks = results.tests.ranks
    if not ranks:
        return []
    best_rank = min(ranks.values())
    leaders = [method for method, rank in ranks.items() if rank == best_rank]
    if len(leaders) > 1:
        return [f"A tie, with mean rank {best_rank:.2f}: {listing(leaders, MOST_NAMED)}."]

    (winner,) = leaders
    line = f"Best by mean rank: {winner}, which {_first_places(winner, results)}."
    rivals = [method for method in ranks if method != winner]
    unbeaten = [rival for rival in rivals if not _is_shown_to_beat(winner, rival, results.tests)]
    if unbeaten:
        names = listing(unbeaten, MOST_NAMED)
        return [f"{line} No test over the {results.noun}s shows that it is better than {names}."]
    names = listing(rivals, MOST_NAMED)
    return [f"{line} The tests over the {results.noun}s show that it is better than {names}."]


def _first_places(winner: str, results: StudyResults) -> str:
    """Text such as "comes first on 3 of 5 tables, and ties for first on 1"."""
    n_won = sum(table.best == [winner] for table in results.ranked)
    n_won_or_shared = sum(winner in table.best for table in results.ranked)
    n_shared = n_won_or_shared - n_won
    are_all_ranked = len(results.ranked) == len(results.tables)
    noun = results.noun if are_all_ranked else f"ranked {results.noun}"
    text = f"comes first on {n_won:,} of {counted(len(results.ranked), noun)}"
    return f"{text}, and ties for first on {n_shared:,}" if n_shared else text


def _is_shown_to_beat(winner: str, rival: str, tests: MethodTests) -> bool:
    """Whether Wilcoxon's test, or Nemenyi's after Friedman's, puts the winner ahead."""
    for pair in tests.pairs:
        if rival in pair.methods and pair.ahead == winner and pair.significant:
            return True
    lead = tests.ranks[rival] - tests.ranks[winner]
    lead_needed = tests.significant_rank_gap
    return lead_needed is not None and lead >= lead_needed
