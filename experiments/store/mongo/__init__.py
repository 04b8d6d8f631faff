"""Copying the run folders to MongoDB. An incomplete copy can always be completed later."""
