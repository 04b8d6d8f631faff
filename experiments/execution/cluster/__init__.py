"""Trials on a Dask cluster, whose workers share no disk with the client.

On the client, `workers` connects, `following` looks after the tasks, and `receiving` writes their
records. On a worker, `hosting` is the task, and `resident` runs our own experiments.
"""
