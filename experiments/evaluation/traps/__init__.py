"""The search for what flatters a score: groups, time order, leaks and repeated rows."""
