"""python -m experiments COMMAND"""

import sys

from experiments.commands import main

if __name__ == "__main__":
    main(sys.argv[1:])
