"""`python -m tumorseg`."""

import sys

from tumorseg.cli import program

if __name__ == "__main__":
    sys.exit(program())
