"""One tree with exact splits.

The stages, in order: `ranks` (once a table), then `sampling`, `categories` and `growing`. At each node, that
draws `features`; `ordering` turns each into `entries`, and `splitting` finds the best cut among those.
"""
