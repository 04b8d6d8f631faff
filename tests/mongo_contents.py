"""What a test's database holds."""

COLLECTIONS = ("runs", "metrics", "fs.files", "fs.chunks")


def dump(database):
    """Every document of runs, metrics and files, by collection, in the order of their ids."""
    return {name: list(database[name].find().sort("_id")) for name in COLLECTIONS}
