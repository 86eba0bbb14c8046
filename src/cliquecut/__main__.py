"""The `cliquecut` command, which is installed even where the packages of the command line are not."""

import sys

from cliquecut._extras import MissingExtra, optional_import


def main() -> int:
    """Run the command line, or say how to install it."""
    try:
        with optional_import():
            from cliquecut import cli
    except MissingExtra as error:
        print(f"cliquecut: error: {error}", file=sys.stderr)
        return 1
    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
