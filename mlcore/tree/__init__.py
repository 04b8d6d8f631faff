"""One tree with exact splits.

The stages, in order: `ranks` (once per table), then `sampling`, `categories` and `growing`. At each
node, `growing` draws `features`; `ordering` turns each feature into `entries`, and `splitting`
finds the best cut among those entries. `handful` and `flags` are quicker ways for small nodes and
for columns of two values. `vectors` is a plain way for the rarer criteria. `leaves` and
`thresholds` write the nodes, and `pruning` and `cutting` may then cut the tree back.

Three habits of the kernels are there for speed:

- An index is cast with `np.uint64`, which spares numba's check for a negative one.
- A branch that the CPU cannot predict is replaced by arithmetic. To filter items, a loop writes
  every item at the end of the list, and adds `np.int64(is_wanted)` to the list's length. So an
  unwanted item is overwritten by the next item.
- A long kernel is set out in paragraphs, not split into helpers, which take time to compile.
"""
