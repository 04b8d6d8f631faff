"""Configs as plain data: values typed on a command line, and files."""
