"""The made-up tables of the sample project in a release's fixture."""

import numpy as np
import pandas as pd

PLAN_PRICES = {"basic": 10, "plus": 25, "gold": 40}
GERMAN_CSV_FORMAT = {"sep": ";", "decimal": ",", "na_rep": "unbekannt"}


def people(n_rows, seed):
    """Return a table with gaps, text, groups, dates, weights, and three kinds of target."""
    random = np.random.RandomState(seed)
    age = random.randint(18, 70, n_rows)
    plan = pd.Series(random.choice(list(PLAN_PRICES), n_rows))
    spend = plan.map(PLAN_PRICES) + age / 2 + random.normal(0, 6, n_rows)
    churn_risk = age + random.normal(0, 15, n_rows)
    return pd.DataFrame(
        {
            "age": np.where(random.rand(n_rows) < 0.1, np.nan, age),
            "plan": plan,
            "household": random.randint(12, size=n_rows),
            "joined": pd.date_range("2020-01-01", periods=n_rows, freq="9D"),
            "weight": random.randint(1, 4, n_rows),
            "spend": spend.round(2),
            "churn": np.where(churn_risk > 45, "yes", "no"),
            "tier": pd.qcut(spend + random.normal(0, 6, n_rows), q=3, labels=["low", "mid", "top"]),
        }
    )


def write_tables(folder):
    training = people(48, seed=1)
    training.to_csv(folder / "people.csv", index=False)
    training.to_csv(folder / "german.csv", index=False, **GERMAN_CSV_FORMAT)
    people(12, seed=2).to_csv(folder / "later.csv", index=False)

    new = people(4, seed=3).drop(columns=["churn", "tier"])
    new.loc[0, "age"] = np.nan
    new.loc[1, "plan"] = "unseen"
    new.to_csv(folder / "new.csv", index=False)
    new.to_csv(folder / "german_new.csv", index=False, **GERMAN_CSV_FORMAT)
