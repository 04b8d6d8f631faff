"""The options by which a tree grows, in the form that the kernels take."""

from typing import NamedTuple


class TreeOptions(NamedTuple):
    max_depth: int
    # A node with this many rows or fewer is a leaf. A row counts as often as it was drawn.
    min_size: int
    min_split: int  # the fewest distinct rows in a node that is split
    min_leaf: int  # the fewest distinct rows in a child
    features_per_split: int
    unweighted: bool  # add the children's impurities without weighting them (see `splitting`)
    hard_voting: bool
    weights_as_repeats: bool  # a row of weight 2 must give the same tree as two copies of it
    # Whether every sum just counts the rows of a class. Counts are exact, so the kernel may add
    # them in the quickest order. Other sums must keep a fixed order: their rounding decides between
    # equally good cuts, so a new order would change the trees that a seed gives.
    counts_only: bool
    impurity_unit: float  # the factor that turns the kernel's impurities into scikit-learn's
