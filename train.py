"""`accelerate launch train.py [flags]` is `recipe-hf train [flags]`."""

import sys

from recipe_hf.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
