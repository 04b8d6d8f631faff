"""Numbers that follow from recorded runs, as dataclasses. `views` puts them into words."""
