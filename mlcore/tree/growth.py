"""What growing is asked for, and what it finds at a node."""

from typing import NamedTuple

NO_FEATURE = -1
ROUNDING = 1e-12  # as a share of a score: what adding up the rows in another order may change


class Growth(NamedTuple):
    max_depth: int
    min_size: int  # counts a row as often as it was drawn
    min_split: int  # these two count it once
    min_leaf: int
    features_a_split: int
    unweighted: bool
    hard_voting: bool
    weights_as_repeats: bool  # a row of weight 2 must give the tree that two such rows would
    # Rounding decides between equally good cuts, so the order of a sum is part of a seed's trees.
    # Only where rows are merely counted may the kernel add them up in whichever order is quickest.
    counts_only: bool


class Cut(NamedTuple):
    score: float
    below: int  # the highest rank on the left
    above: int  # the lowest on the right


class Split(NamedTuple):
    feature: int
    missing_rank: int  # MISSING sends missing values left; a rank above all others sends them right
    saw_missing: bool
    cut: Cut
    buffer: int  # the row of `Search.ranks` that holds the feature's ranks
