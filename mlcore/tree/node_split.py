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
    missing_rank: int  # MISSING sends missing values left; a rank above all others sends them right
    saw_missing: bool
    cut: Cut
    buffer: int  # the row of `Search.ranks` that holds the feature's ranks


NO_SPLIT = NodeSplit(
    feature=NO_FEATURE,
    missing_rank=MISSING,
    saw_missing=False,
    cut=Cut(score=0.0, below=0, above=0),
    buffer=0,
)
