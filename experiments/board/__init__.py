"""Starting Omniboard, and a private MongoDB for it."""
