"""Reading tables as people save them, and turning them into arrays."""
