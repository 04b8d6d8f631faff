"""What users see: terminal text, figures and the HTML report. Views take plain data."""
