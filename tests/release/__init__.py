"""Writes down what a release promises, for tests/fixtures. See the README there."""
