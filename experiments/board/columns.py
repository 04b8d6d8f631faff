"""The columns that Omniboard's table starts with."""

from typing import Any

CUSTOM_COLUMNS = {
    "kappa": "info.scores.kappa",
    "r2": "info.scores.r2",
    **{key: f"config.{key}" for key in ("n_trees", "max_depth", "method", "lr", "seed")},
}
LEADING_COLUMNS = ["_id", "result", *CUSTOM_COLUMNS, "status"]


def seed_columns(database: Any) -> None:
    """A column that someone has defined under the same name stays as it is."""
    for name, path in CUSTOM_COLUMNS.items():
        database["omniboard.custom.columns"].update_one(
            {"name": name}, {"$setOnInsert": {"config_path": path}}, upsert=True
        )
