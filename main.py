"""The same program as the `frugalzero` command. Start with `python main.py --help`."""

from frugalzero.cli import main

if __name__ == "__main__":
    main()
