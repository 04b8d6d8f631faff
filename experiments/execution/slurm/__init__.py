"""Trials as SLURM job arrays. Each task records its trial in the store, on the shared disk."""
