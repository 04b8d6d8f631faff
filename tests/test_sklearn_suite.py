"""Runs the random forest tests of the installed scikit-learn against our forests."""

import os
import re

import pytest
from conftest import ROOT, finish


@pytest.mark.ci_only
def test_only_the_expected_tests_fail_and_the_docs_give_the_number_that_pass(spawn):
    env = os.environ | {"PYTHONPATH": str(ROOT / "tests"), "PYTEST_ADDOPTS": ""}
    # tests/sklearn_plugin.py puts our forests in place of theirs, and lists the expected failures.
    line = "-m pytest -q -p sklearn_plugin --pyargs sklearn.ensemble.tests.test_forest"

    done = finish(spawn(line, "-p", "no:cacheprovider", env=env))

    assert done.status == 0, done.out
    n_passed, n_failed = re.search(r"(\d+) passed, (\d+) xfailed", done.out).groups()
    n_run = int(n_passed) + int(n_failed)
    assert f"{n_passed} of its {n_run} tests" in (ROOT / "docs/library.md").read_text()
