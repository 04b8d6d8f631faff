"""Checking a result: repeating its run, comparing the two records, and the verdict."""
