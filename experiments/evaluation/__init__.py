"""Evaluating a Learner on splits of a Dataset, and writing the results to the run's record."""

from experiments.evaluation.cross_validation import TableExperiment, cross_validate

__all__ = ["TableExperiment", "cross_validate"]
