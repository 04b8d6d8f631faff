"""What the search at a node finds: a feature, and where to cut its ranks."""

from typing import NamedTuple

from mlcore.tree.ranks import MISSING

NO_FEATURE = -1


class Cut(NamedTuple):
    score: float
    below: int  # the highest rank on the left
    above: int  # the lowest rank on the right


class NodeSplit(NamedTuple):
    feature: int
    # The rank given to missing values. They go left if it is MISSING, and right if it is above all
    # other ranks.
    missing_rank: int
    saw_missing: bool  # whether the search met missing values among the node's rows
    cut: Cut
    buffer: int  # the row of `Search.ranks` that holds the feature's ranks


NO_SPLIT = NodeSplit(
    feature=NO_FEATURE,
    missing_rank=MISSING,
    saw_missing=False,
    cut=Cut(score=0.0, below=0, above=0),
    buffer=0,
)
