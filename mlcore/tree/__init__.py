"""One tree with exact splits.

The modules, in the order in which they work:

1. `ranks` replaces each column's values by their ranks, once per table.
2. `sampling` draws a tree's rows, and `categories` orders each column's categories for that tree.
3. `growing` splits node after node. At each node, `features` draws the features to try. For each
   feature, `ordering` and `entries` add up the rows on the left of each possible cut, and
   `splitting` picks the best cut. Three special cases have their own search: `handful` is quicker
   for small nodes, `flags` is quicker for columns of two values, and `vectors` is a plain search
   for the rarer criteria.
4. `leaves` and `thresholds` write the nodes.
5. `pruning` and `cutting` may then cut the tree back.

Three habits of the kernels are there for speed:

- An index is cast with `np.uint64`, which spares numba's check for a negative one.
- A branch that the CPU cannot predict is replaced by arithmetic. To filter items, a loop writes
  every item at the end of the list, and adds `np.int64(is_wanted)` to the list's length. So an
  unwanted item is overwritten by the next item.
- A long kernel is set out in paragraphs, not split into helpers, because each helper adds
  compile time.
"""
