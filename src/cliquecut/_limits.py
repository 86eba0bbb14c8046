"""Sizes past which a request is refused. `docs/limits.md` explains each."""

MAX_VARIABLES = 2**30
MAX_ARCS = 2**32 - 2**10
MAX_CLIQUE_SIZE = 16
MAX_TABLE_ENTRIES = 2**30
MAX_DUALS = 2**29
MAX_FACTOR_ENTRIES = 2**28
MAX_MESSAGE_ENTRIES = 2**30
MAX_PROGRAM_ENTRIES = 2**25
MAX_FILE_BYTES = 2**30
MAX_FILE_UNARIES = 2**27
MAX_SUPPORT = 16
MAX_ENUMERATED_LABELS = 22


class TooLarge(ValueError):
    """A request is past a limit, or past the memory there is."""


def check_limit(what: str, size: float, limit: float, remedy: str) -> None:
    if size > limit:
        raise TooLarge(f"{what}: {size:,.0f} is over the limit of {limit:,.0f}; {remedy}")
