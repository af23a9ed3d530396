"""`python -m tumorseg`."""

import sys

from tumorseg.cli import main

if __name__ == "__main__":
    sys.exit(main())
