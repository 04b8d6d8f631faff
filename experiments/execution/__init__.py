"""Running a trial, here or on a worker, and deciding which scripts may run."""
