"""The options by which a tree grows, in the form that the kernels take."""

from typing import NamedTuple


class TreeOptions(NamedTuple):
    max_depth: int
    # A node with this many rows or fewer is a leaf. A row counts as often as it was drawn.
    min_size: int
    min_split: int  # the fewest distinct rows in a node that is split
    min_leaf: int  # the fewest distinct rows in a child
    features_per_split: int
    unweighted: bool  # the article's rule, which `splitting` describes
    hard_voting: bool
    weights_as_repeats: bool  # a row of weight 2 must give the tree that two such rows would
    # Rounding decides between equally good cuts, so the order of a sum is part of a seed's trees.
    # Only where rows are merely counted may the kernel add them up in whichever order is quickest.
    counts_only: bool
    impurity_unit: float  # turns the kernel's impurities into scikit-learn's
