"""Random forests with exact splits.

The stages, in order: `ranks` (once a table), then for each tree `sampling`, `categories` and
`growing`, which calls `splitting`; `fitting` runs them on threads and returns a `model.Forest`.
"""
