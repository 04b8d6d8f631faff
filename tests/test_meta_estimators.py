"""The weights and columns that reach the models inside a user's estimator."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from estimator_twins import (
    TEST,
    TRAIN,
    direct_outputs,
    frame_of,
    made_up_dataset,
    our_fit,
    our_outputs,
)
from sklearn import config_context, ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_selection import SelectFromModel
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import CategoricalNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import mlcore
from experiments.tables.columns import Column

LABELS = ["no", "yes"]
# `made_up_dataset` has the columns "x" and "plan".
COLUMNS_BY_NAME = make_column_transformer((OneHotEncoder(), ["plan"]), ("passthrough", ["x"]))


def voting(*members):
    named = [(f"member{number}", member) for number, member in enumerate(members)]
    return ensemble.VotingClassifier(named, voting="soft")


def stacking(member):
    return ensemble.StackingClassifier([("member", member)], LogisticRegression(), cv=2)


def put_gaps_in_x(data):
    """Make every fifth value of the first column, x, a missing value."""
    data.X[::5, 0] = np.nan


WRAP_A_CLASSIFIER = {
    "voting": voting,
    "stacking": stacking,
    "calibrated": lambda model: CalibratedClassifierCV(model, cv=2),
    "search": lambda model: GridSearchCV(model, param_grid={}, scoring="f1", cv=2),
    "search over voting": lambda model: GridSearchCV(voting(model), param_grid={}, cv=2),
}
# These wrappers pass weights to their model only through scikit-learn's metadata routing.
ONLY_BY_ROUTING = {"one versus rest": OneVsRestClassifier, "threshold": FixedThresholdClassifier}
WRAP_A_REGRESSOR = {
    "voting": lambda model: ensemble.VotingRegressor([("member", model)]),
    "stacking": lambda model: ensemble.StackingRegressor([("member", model)], Ridge(), cv=2),
    "target": lambda model: TransformedTargetRegressor(
        model, func=np.arcsinh, inverse_func=np.sinh
    ),
}
CLASSIFIER_WRAPPERS = [
    pytest.param(wrap, LogisticRegression, LABELS, id=name)
    for name, wrap in WRAP_A_CLASSIFIER.items()
]
REGRESSOR_WRAPPERS = [
    pytest.param(wrap, Ridge, None, id=f"{name} regressor")
    for name, wrap in WRAP_A_REGRESSOR.items()
]
# Each case is a function that wraps a model, the model's class, and the target's labels.
WRAPPERS = CLASSIFIER_WRAPPERS + REGRESSOR_WRAPPERS


@pytest.mark.parametrize("is_routing_on", [False, True], ids=["no routing", "routing"])
@pytest.mark.parametrize("is_piped", [False, True], ids=["bare", "piped"])
@pytest.mark.parametrize(("wrap", "model_class", "labels"), WRAPPERS)
@pytest.mark.filterwarnings("ignore:.*sample_weight")
def test_a_weighted_fit_equals_scikit_learns_own(
    wrap, model_class, labels, is_piped, is_routing_on
):
    data = made_up_dataset(labels, is_weighted=True)
    expected = direct_outputs(wrap(model_class()), data, sample_weight=data.weights[TRAIN])
    identity_step = StandardScaler(with_mean=False, with_std=False)
    member = make_pipeline(identity_step, model_class()) if is_piped else model_class()
    with config_context(enable_metadata_routing=is_routing_on):
        assert our_outputs(wrap(member), data) == pytest.approx(expected)


@pytest.mark.parametrize("wrap", ONLY_BY_ROUTING.values(), ids=ONLY_BY_ROUTING)
def test_weights_pass_through_a_wrapper_that_has_no_keyword_for_them(wrap):
    data = made_up_dataset(LABELS, is_weighted=True)
    expected = direct_outputs(LogisticRegression(), data, sample_weight=data.weights[TRAIN])
    assert our_outputs(wrap(LogisticRegression()), data) == pytest.approx(expected)


@pytest.mark.parametrize("model_class", [ensemble.BaggingClassifier, ensemble.AdaBoostClassifier])
def test_an_ensemble_that_applies_weights_itself_gets_them(model_class):
    data = made_up_dataset(LABELS, is_weighted=True)
    estimator = model_class(n_estimators=3, random_state=0)
    expected = direct_outputs(estimator, data, sample_weight=data.weights[TRAIN])
    assert our_outputs(estimator, data) == pytest.approx(expected)


@pytest.mark.parametrize(
    "estimator",
    [
        voting(LogisticRegression(), KNeighborsClassifier()),
        CalibratedClassifierCV(KNeighborsClassifier()),
        GridSearchCV(Pipeline([("m", LogisticRegression())]), {"m": [KNeighborsClassifier()]}),
    ],
    ids=["voting", "calibrated", "candidate"],
)
def test_a_member_that_takes_no_weights_is_named_in_the_error(estimator):
    with pytest.raises(mlcore.InputError, match="KNeighborsClassifier takes no sample_weight"):
        our_fit(estimator, made_up_dataset(LABELS, is_weighted=True))


def test_routed_weights_do_not_reach_a_transformer():
    data = made_up_dataset(LABELS, is_weighted=True)
    member = make_pipeline(StandardScaler(), LogisticRegression())
    weights = data.weights[TRAIN]
    expected = direct_outputs(member, data, logisticregression__sample_weight=weights)
    assert our_outputs(voting(member), data) == pytest.approx(expected)


def test_a_member_that_declines_routed_weights_is_refused():
    with config_context(enable_metadata_routing=True):
        declining = LogisticRegression().set_fit_request(sample_weight=False)
        with pytest.raises(mlcore.InputError, match="does not request sample_weight"):
            our_fit(
                voting(LogisticRegression(), declining), made_up_dataset(LABELS, is_weighted=True)
            )


@pytest.mark.parametrize(
    ("wrap", "model_class", "labels"),
    [*WRAPPERS, (OneVsRestClassifier, LogisticRegression, LABELS)],
)
def test_a_member_picks_its_columns_by_name(wrap, model_class, labels):
    data = made_up_dataset(labels, plan_is_categorical=True)
    estimator = wrap(make_pipeline(COLUMNS_BY_NAME, model_class()))
    assert our_outputs(estimator, data) == pytest.approx(direct_outputs(estimator, data))


def test_members_that_need_different_columns_each_get_their_own():
    data = made_up_dataset(LABELS, plan_is_categorical=True)
    members = [make_pipeline(COLUMNS_BY_NAME, LogisticRegression()), KNeighborsClassifier()]
    outputs_by_member = [our_outputs(member, data) for member in members]
    assert our_outputs(voting(*members), data) == pytest.approx(np.mean(outputs_by_member, axis=0))


def test_members_that_need_different_columns_are_refused_in_a_search():
    mixed = voting(make_pipeline(COLUMNS_BY_NAME, LogisticRegression()), KNeighborsClassifier())
    with pytest.raises(mlcore.InputError, match="KNeighborsClassifier does not take"):
        our_fit(
            GridSearchCV(mixed, param_grid={}), made_up_dataset(LABELS, plan_is_categorical=True)
        )


@pytest.mark.parametrize("function", [pd.get_dummies, lambda frame: frame[["x"]]])
def test_a_transformer_that_needs_a_data_frame_gets_one_though_its_tags_do_not_say_so(function):
    data = made_up_dataset(LABELS, plan_is_categorical=True)
    estimator = make_pipeline(FunctionTransformer(function), LogisticRegression())
    assert our_outputs(estimator, data) == pytest.approx(direct_outputs(estimator, data))


def test_the_limit_of_255_categories_does_not_apply_to_an_encoder():
    data = made_up_dataset(LABELS)
    towns = Column("town", categories=[f"town {number}" for number in range(300)])
    rows = np.arange(300)
    one_town_per_row = rows.reshape(-1, 1).astype(float)
    data = replace(data, columns=[towns], X=one_town_per_row, y=rows % 2)
    model = our_fit(make_pipeline(OneHotEncoder(), LogisticRegression()), data, rows)
    encoded = model.encode(data.X)
    assert encoded.town.nunique() == 300


def test_missing_values_are_filled_for_a_selector_even_if_it_drops_the_categorical_column():
    data = made_up_dataset(LABELS, plan_is_categorical=True)
    put_gaps_in_x(data)
    forest = mlcore.RandomForestClassifier(n_estimators=5)
    estimator = make_pipeline(SelectFromModel(forest, max_features=1), LogisticRegression())
    assert np.isfinite(our_outputs(estimator, data)).all()


@pytest.mark.parametrize(
    "grid",
    [{"model": [LogisticRegression()]}, {"first": [StandardScaler()]}],
    ids=["model", "step"],
)
def test_the_candidates_of_a_search_get_columns_that_they_accept(grid):
    data = made_up_dataset(LABELS, plan_is_categorical=True)
    put_gaps_in_x(data)
    boosting = ensemble.HistGradientBoostingClassifier(max_iter=5)
    pipeline = Pipeline([("first", "passthrough"), ("model", boosting)])
    search = our_fit(GridSearchCV(pipeline, grid, cv=2), data).estimator
    assert np.isfinite(search.best_score_)


def test_stacking_with_passthrough_gets_columns_that_its_final_estimator_accepts():
    boosting = ensemble.HistGradientBoostingClassifier(max_iter=5)
    estimator = stacking(boosting).set_params(passthrough=True)
    data = made_up_dataset(LABELS, plan_is_categorical=True)
    put_gaps_in_x(data)
    assert np.isfinite(our_outputs(estimator, data)).all()


def test_missing_values_reach_the_imputer_of_a_member():
    data = made_up_dataset(LABELS)
    put_gaps_in_x(data)
    imputer = SimpleImputer(strategy="constant", fill_value=9)
    estimator = voting(make_pipeline(imputer, LogisticRegression()))
    assert our_outputs(estimator, data) == pytest.approx(direct_outputs(estimator, data))


def test_a_model_tagged_categorical_that_takes_only_integers_gets_one_hot_columns():
    data = made_up_dataset(LABELS, plan_is_categorical=True)
    data.X[:, 0] = data.X[:, 0] > 0  # 0 or 1, so that x is a valid code too
    one_hot = pd.get_dummies(frame_of(data), dtype=float)
    expected = direct_outputs(CategoricalNB(), data, X=one_hot)
    assert our_outputs(CategoricalNB(), data) == pytest.approx(expected)


@pytest.fixture(params=["lightgbm", "xgboost", "boosting", "our forest"])
def native_classifier(request):
    """A classifier that takes categorical columns natively, with no encoder."""
    options = {"n_estimators": 5, "n_jobs": 1, "random_state": 0}
    if request.param == "lightgbm":
        return pytest.importorskip("lightgbm").LGBMClassifier(verbose=-1, **options)
    if request.param == "xgboost":
        return pytest.importorskip("xgboost").XGBClassifier(enable_categorical=True, **options)
    if request.param == "boosting":
        return ensemble.HistGradientBoostingClassifier(max_iter=5, random_state=0)
    return mlcore.RandomForestClassifier(**options)


def test_a_model_that_takes_categories_gets_them(native_classifier):
    fitted = our_fit(native_classifier, made_up_dataset(LABELS, plan_is_categorical=True)).estimator
    assert list(fitted.feature_names_in_) == ["x", "plan"]


def test_a_model_that_takes_categories_matches_a_direct_fit_despite_an_odd_column_name(
    native_classifier,
):
    oddly_named = made_up_dataset(LABELS, plan_is_categorical=True, x_name='x: "size" [m], <2')
    expected = direct_outputs(native_classifier, made_up_dataset(LABELS, plan_is_categorical=True))
    assert our_outputs(native_classifier, oddly_named) == pytest.approx(expected)


def test_xgboost_gets_one_hot_columns_unless_it_enables_categories():
    booster = pytest.importorskip("xgboost").XGBClassifier(n_estimators=2, enable_categorical=False)
    data = made_up_dataset(LABELS, plan_is_categorical=True)
    encoded = our_fit(booster, data).encode(data.X[TEST])
    assert encoded.shape == (len(TEST), 4)  # x, and a column for each of the three plans
