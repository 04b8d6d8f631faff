"""Trials on a Dask cluster, whose workers share no disk with the client.

Modules that run on the client:
- `workers` connects to the cluster.
- `following` looks after the trials' Dask tasks.
- `receiving` writes the trials' records.

Modules that run on a worker:
- `hosting` holds the Dask task that runs a trial.
- `resident` runs our own experiments in a process beside the worker.
"""
