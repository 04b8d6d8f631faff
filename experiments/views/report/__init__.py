"""The HTML report: what goes into it, its charts, and the page."""
