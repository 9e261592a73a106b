"""The same program as the `frugalzero` command. Start with `python main.py --help`."""

# Hydra's tab completion serves only files that hold the words @hydra.main, as the package does.
from frugalzero.cli import main

if __name__ == "__main__":
    main()
