"""The steps of `predict`: what the options ask to decide, and the columns that follow."""
