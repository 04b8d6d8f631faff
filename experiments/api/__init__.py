"""What `experiments` offers a notebook or a program: runs as a table, and their models."""

from experiments.api.models import load_model
from experiments.api.runs import load_runs

__all__ = ["load_model", "load_runs"]
