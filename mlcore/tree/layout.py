"""A grown tree in memory: an array of nodes, and an array of the leaves' outputs.

In a branch:

    feature    the column that is tested
    threshold  a row goes right if its value is above this
    link       twice the index of the left child, plus 1 if missing values go right

The right child comes just after the left one. In a leaf:

    feature    the number of its outputs, negated
    threshold  the weight of its sampled rows; a branch's weight is the sum over its leaves
    link       the index of its first output

Indexes count from the start of the tree.
"""

import numpy as np

ROOT = 0  # its index among a tree's nodes

# Small nodes keep more of a tree in the CPU's cache.
NODE = np.dtype([("threshold", "<f8"), ("feature", "<i4"), ("link", "<u4")])
# A leaf lists only the classes that it holds, so a thousand classes take no more room than two.
OUTPUT = np.dtype([("value", "<f8"), ("column", "<u4")])
# What a node held in training, which prediction does not need: the number of its distinct rows,
# and their impurity by the tree's criterion.
SUMMARY = np.dtype([("impurity", "<f8"), ("n_rows", "<u4")])
