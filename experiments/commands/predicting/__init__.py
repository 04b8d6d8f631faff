"""The steps of `predict`: learning a calibration, threshold or intervals, then scoring rows."""
