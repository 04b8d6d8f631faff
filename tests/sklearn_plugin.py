"""A pytest plugin that runs scikit-learn's tests of its random forests on ours.

Each test that we expect to fail is listed with its reason. If such a test passes, the run fails.
"""

from fnmatch import fnmatch

import pytest
from sklearn import ensemble

import mlcore

# A test whose name contains one of these uses no random forest, so it is left out.
OTHER_MODELS = [
    "ExtraTrees",
    "RandomTreesEmbedding",
    "random_trees",
    "random_hasher",
    "test_distribution",
    "test_importances_asymptotic",
]
# Each reason for failing, with patterns for the names of the tests that it applies to.
# The `[` that opens a test's parameters is written as `?`, since `[` is special in a pattern.
EXPECTED_FAILURES = {
    "the test reads or patches a private name of scikit-learn's": [
        "test_validate_y_class_weight*",
        "test_class_weights_forest*",
        "test_oob_not_computed_twice*",
        "test_max_samples_geq_one*",
        "test_mse_criterion_object_segfault_smoke_test*",
    ],
    "we refuse or warn too, but the test expects scikit-learn's message": [
        "test_forest_oob_score_requires_bootstrap*",
        "test_max_samples_bootstrap*",
        "test_forest_y_sparse*",
        "test_poisson_y_positive_check",
        "test_warm_start_equal_n_estimators*",
    ],
    "absolute_error is refused": ["*absolute_error*"],
    "the test reproduces a tree or its sample with scikit-learn's random numbers": [
        "test_estimators_samples*",
        "test_forest_multioutput_integral_regression_target*",
    ],
    "the test needs the regressor to try all features by default, and ours does not": [
        "test_regression_criterion?squared_error*",
        "test_regression_criterion?friedman_mse*",
    ],
    "we count rows without an out-of-bag score in oob_rows_left_out_, and do not warn": [
        "test_forest_oob_warning*"
    ],
    "we allow an out-of-bag score for multiclass-multioutput, but the test expects an error": [
        "test_classifier_error_oob_score_multiclass_multioutput*"
    ],
    "we refuse a warm start with another number of outputs, but the test expects it to work": [
        "test_class_weight_errors*"
    ],
    "our threads are not joblib's": ["test_backend_respected"],
    "friedman_mse is not deprecated here": ["test_friedman_mse_deprecation*"],
}


def pytest_collection():
    """Put our classes in place of theirs, before the test file imports them."""
    ensemble.RandomForestClassifier = mlcore.RandomForestClassifier
    ensemble.RandomForestRegressor = mlcore.RandomForestRegressor


def is_about_another_model(item):
    return any(part in item.name for part in OTHER_MODELS)


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not is_about_another_model(item)]
    for item in items:
        for reason, patterns in EXPECTED_FAILURES.items():
            if any(fnmatch(item.name, pattern) for pattern in patterns):
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
