"""One tree with exact splits.

The stages, in order: `ranks` (once a table), then `sampling`, `categories` and `growing`. At each
node, `growing` draws `features`; `ordering` turns each feature into `entries`, and `splitting`
finds the best cut among those entries. `handful` and `flags` are quicker ways for small nodes and
for columns of two values. `vectors` is a plain way for the rarer criteria. `leaves` and
`thresholds` write the nodes, and `pruning` and `cutting` may then cut the tree back.

Three habits of the kernels are there for speed:

- An index is cast with `np.uint64`, which spares numba's check for a negative one.
- A branch that the CPU cannot predict is replaced by arithmetic. To list some items, a loop writes
  each at the end of the list, and adds `np.int64(is_wanted)` to its length: the next item then
  overwrites an unwanted one.
- A long kernel is set out in paragraphs, since each further helper takes time to compile.
"""
