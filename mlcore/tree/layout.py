"""A grown tree in memory: an array of nodes, and one of its leaves' outputs."""

import numpy as np

# In a branch, a row goes right if its value of `feature` is above `threshold`. `link` is twice the
# index of the left child, whose sibling comes next, plus 1 if missing values go right.
# In a leaf, `feature` is minus its number of outputs, `link` the index of the first, and `threshold`
# the weight of its sampled rows. A branch weighs what its leaves do.
# Indexes count from the start of the tree. Small nodes keep more of a tree in the CPU's cache.
NODE = np.dtype([("threshold", "<f8"), ("feature", "<i4"), ("link", "<u4")])
# A leaf lists only the classes that it holds, so a thousand classes take no more room than two.
OUTPUT = np.dtype([("value", "<f8"), ("column", "<u4")])
