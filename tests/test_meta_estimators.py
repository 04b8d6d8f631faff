"""The weights and columns that reach the models inside a user's estimator."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from estimator_twins import TEST, TRAIN, direct_outputs, frame_of, made_up, our_fit, our_outputs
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
COLUMNS_BY_NAME = make_column_transformer((OneHotEncoder(), ["plan"]), ("passthrough", ["x"]))


def voting(*members):
    named = [(f"member{number}", member) for number, member in enumerate(members)]
    return ensemble.VotingClassifier(named, voting="soft")


def stacking(member):
    return ensemble.StackingClassifier([("member", member)], LogisticRegression(), cv=2)


def put_gaps_in_x(data):
    """Make every fifth value of the first column, x, a missing value."""
    data.X[::5, 0] = np.nan


AROUND_A_CLASSIFIER = {
    "voting": voting,
    "stacking": stacking,
    "calibrated": lambda model: CalibratedClassifierCV(model, cv=2),
    "search": lambda model: GridSearchCV(model, param_grid={}, scoring="f1", cv=2),
    "search over voting": lambda model: GridSearchCV(voting(model), param_grid={}, cv=2),
}
# Weights reach the model inside these only by scikit-learn's metadata routing.
ONLY_BY_ROUTING = {"one versus rest": OneVsRestClassifier, "threshold": FixedThresholdClassifier}
AROUND_A_REGRESSOR = {
    "voting": lambda model: ensemble.VotingRegressor([("member", model)]),
    "stacking": lambda model: ensemble.StackingRegressor([("member", model)], Ridge(), cv=2),
    "target": lambda model: TransformedTargetRegressor(
        model, func=np.arcsinh, inverse_func=np.sinh
    ),
}
CLASSIFIER_WRAPPERS = [
    pytest.param(around, LogisticRegression, LABELS, id=name)
    for name, around in AROUND_A_CLASSIFIER.items()
]
REGRESSOR_WRAPPERS = [
    pytest.param(around, Ridge, None, id=f"{name} regressor")
    for name, around in AROUND_A_REGRESSOR.items()
]
# Each case is a function that wraps a model, the model's class, and the target's labels.
WRAPPERS = CLASSIFIER_WRAPPERS + REGRESSOR_WRAPPERS


@pytest.mark.parametrize("routes", [False, True], ids=["no routing", "routing"])
@pytest.mark.parametrize("is_piped", [False, True], ids=["bare", "piped"])
@pytest.mark.parametrize(("around", "kind", "labels"), WRAPPERS)
@pytest.mark.filterwarnings("ignore:.*sample_weight")
def test_a_weighted_fit_equals_scikit_learns_own(around, kind, labels, is_piped, routes):
    data = made_up(labels, is_weighted=True)
    expected = direct_outputs(around(kind()), data, sample_weight=data.weights[TRAIN])
    unchanging = StandardScaler(with_mean=False, with_std=False)
    member = make_pipeline(unchanging, kind()) if is_piped else kind()
    with config_context(enable_metadata_routing=routes):
        assert our_outputs(around(member), data) == pytest.approx(expected)


@pytest.mark.parametrize("around", ONLY_BY_ROUTING.values(), ids=ONLY_BY_ROUTING)
def test_weights_pass_a_wrapper_that_has_no_keyword_for_them(around):
    data = made_up(LABELS, is_weighted=True)
    expected = direct_outputs(LogisticRegression(), data, sample_weight=data.weights[TRAIN])
    assert our_outputs(around(LogisticRegression()), data) == pytest.approx(expected)


@pytest.mark.parametrize("kind", [ensemble.BaggingClassifier, ensemble.AdaBoostClassifier])
def test_an_ensemble_that_applies_weights_itself_gets_them(kind):
    data = made_up(LABELS, is_weighted=True)
    estimator = kind(n_estimators=3, random_state=0)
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
def test_a_member_that_takes_no_weights_is_named(estimator):
    with pytest.raises(mlcore.InputError, match="KNeighborsClassifier takes no sample_weight"):
        our_fit(estimator, made_up(LABELS, is_weighted=True))


def test_routed_weights_do_not_reach_a_transformer():
    data = made_up(LABELS, is_weighted=True)
    member = make_pipeline(StandardScaler(), LogisticRegression())
    weights = data.weights[TRAIN]
    expected = direct_outputs(member, data, logisticregression__sample_weight=weights)
    assert our_outputs(voting(member), data) == pytest.approx(expected)


def test_a_member_that_declines_routed_weights_is_refused():
    with config_context(enable_metadata_routing=True):
        declining = LogisticRegression().set_fit_request(sample_weight=False)
        with pytest.raises(mlcore.InputError, match="does not request sample_weight"):
            our_fit(voting(LogisticRegression(), declining), made_up(LABELS, is_weighted=True))


@pytest.mark.parametrize(
    ("around", "kind", "labels"), [*WRAPPERS, (OneVsRestClassifier, LogisticRegression, LABELS)]
)
def test_a_member_picks_its_columns_by_name(around, kind, labels):
    data = made_up(labels, has_plan=True)
    estimator = around(make_pipeline(COLUMNS_BY_NAME, kind()))
    assert our_outputs(estimator, data) == pytest.approx(direct_outputs(estimator, data))


def test_members_that_need_different_columns_each_get_their_own():
    data = made_up(LABELS, has_plan=True)
    members = [make_pipeline(COLUMNS_BY_NAME, LogisticRegression()), KNeighborsClassifier()]
    alone = [our_outputs(member, data) for member in members]
    assert our_outputs(voting(*members), data) == pytest.approx(np.mean(alone, axis=0))


def test_members_that_need_different_columns_are_refused_in_a_search():
    mixed = voting(make_pipeline(COLUMNS_BY_NAME, LogisticRegression()), KNeighborsClassifier())
    with pytest.raises(mlcore.InputError, match="KNeighborsClassifier does not take"):
        our_fit(GridSearchCV(mixed, param_grid={}), made_up(LABELS, has_plan=True))


@pytest.mark.parametrize("function", [pd.get_dummies, lambda frame: frame[["x"]]])
def test_a_transformer_without_tags_is_seen_to_want_a_frame(function):
    data = made_up(LABELS, has_plan=True)
    estimator = make_pipeline(FunctionTransformer(function), LogisticRegression())
    assert our_outputs(estimator, data) == pytest.approx(direct_outputs(estimator, data))


def test_an_encoder_gets_more_categories_than_boosting_takes():
    data = made_up(LABELS)
    towns = Column("town", categories=[f"town {number}" for number in range(300)])
    rows = np.arange(300)
    one_town_per_row = rows.reshape(-1, 1).astype(float)
    data = replace(data, columns=[towns], X=one_town_per_row, y=rows % 2)
    model = our_fit(make_pipeline(OneHotEncoder(), LogisticRegression()), data, rows)
    assert model.encode(data.X).town.nunique() == 300


def test_a_selector_that_drops_the_categories_is_no_encoder():
    data = made_up(LABELS, has_plan=True)
    put_gaps_in_x(data)
    forest = mlcore.RandomForestClassifier(n_estimators=5)
    estimator = make_pipeline(SelectFromModel(forest, max_features=1), LogisticRegression())
    assert np.isfinite(our_outputs(estimator, data)).all()


@pytest.mark.parametrize(
    "grid",
    [{"model": [LogisticRegression()]}, {"first": [StandardScaler()]}],
    ids=["model", "step"],
)
def test_a_searchs_candidates_get_columns_that_they_take(grid):
    data = made_up(LABELS, has_plan=True)
    put_gaps_in_x(data)
    boosting = ensemble.HistGradientBoostingClassifier(max_iter=5)
    pipeline = Pipeline([("first", "passthrough"), ("model", boosting)])
    search = our_fit(GridSearchCV(pipeline, grid, cv=2), data).estimator
    assert np.isfinite(search.best_score_)


def test_a_stack_that_passes_its_input_through_gets_numbers():
    boosting = ensemble.HistGradientBoostingClassifier(max_iter=5)
    estimator = stacking(boosting).set_params(passthrough=True)
    data = made_up(LABELS, has_plan=True)
    put_gaps_in_x(data)
    assert np.isfinite(our_outputs(estimator, data)).all()


def test_a_members_imputer_gets_the_gaps():
    data = made_up(LABELS)
    put_gaps_in_x(data)
    imputer = SimpleImputer(strategy="constant", fill_value=9)
    estimator = voting(make_pipeline(imputer, LogisticRegression()))
    assert our_outputs(estimator, data) == pytest.approx(direct_outputs(estimator, data))


def test_a_model_that_takes_only_codes_of_categories_gets_one_hot_columns():
    data = made_up(LABELS, has_plan=True)
    data.X[:, 0] = data.X[:, 0] > 0  # 0 or 1, so that x is a valid code too
    one_hot = pd.get_dummies(frame_of(data), dtype=float)
    expected = direct_outputs(CategoricalNB(), data, X=one_hot)
    assert our_outputs(CategoricalNB(), data) == pytest.approx(expected)


@pytest.fixture(params=["lightgbm", "xgboost", "boosting", "our forest"])
def native(request):
    """A classifier that takes categories itself."""
    few = {"n_estimators": 5, "n_jobs": 1, "random_state": 0}
    if request.param == "lightgbm":
        return pytest.importorskip("lightgbm").LGBMClassifier(verbose=-1, **few)
    if request.param == "xgboost":
        return pytest.importorskip("xgboost").XGBClassifier(enable_categorical=True, **few)
    if request.param == "boosting":
        return ensemble.HistGradientBoostingClassifier(max_iter=5, random_state=0)
    return mlcore.RandomForestClassifier(**few)


def test_a_model_that_takes_categories_gets_them(native):
    fitted = our_fit(native, made_up(LABELS, has_plan=True)).estimator
    assert list(fitted.feature_names_in_) == ["x", "plan"]


def test_a_model_that_takes_categories_matches_a_direct_fit_despite_an_odd_column_name(native):
    oddly_named = made_up(LABELS, has_plan=True, x_name='x: "size" [m], <2')
    expected = direct_outputs(native, made_up(LABELS, has_plan=True))
    assert our_outputs(native, oddly_named) == pytest.approx(expected)


def test_xgboost_gets_one_hot_columns_unless_it_enables_categories():
    booster = pytest.importorskip("xgboost").XGBClassifier(n_estimators=2, enable_categorical=False)
    data = made_up(LABELS, has_plan=True)
    encoded = our_fit(booster, data).encode(data.X[TEST])
    assert encoded.shape == (len(TEST), 4)  # x, and a column for each of the three plans
