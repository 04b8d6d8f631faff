"""Every sentence, table and chart about recorded runs, for the terminal and the report alike."""
