"""From a file as people save it to a Dataset.

`files` opens a file as a `Table`, and `columns` decodes its cells. `training_table` makes a
`Dataset` of them, and `new_table` reads further rows in the same way.
"""
