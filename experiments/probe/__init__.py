"""The probe: the part of this package that runs inside a user's program.

It gives the program's Sacred run the trial's values, reports what the run logs, and notes which
files are read and written. The program's interpreter has none of our packages. So these modules
need only the standard library of Python 3.8, and import each other by relative names.
"""
