"""Sacred experiments whose runs are recorded, and can be re-run and checked."""
