"""Saves the interface, runs and outputs of a release as a fixture. See tests/fixtures/README.md."""
