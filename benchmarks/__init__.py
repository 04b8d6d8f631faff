"""Speed and memory, compared with other libraries. See `python -m benchmarks --help`."""
