"""From a run's held-out predictions to a decision, with what to expect of that decision."""
