"""Many runs of one experiment: the plan, the search, and where trials run."""
