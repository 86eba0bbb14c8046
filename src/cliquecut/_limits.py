"""Sizes past which a request is refused. `docs/limits.md` lists them."""

# These follow from 32-bit numbers for nodes and arcs, and from 16-bit masks of members.
MAX_VARIABLES = 2**30
MAX_ARCS = 2**32 - 2**10  # the highest numbers are kept as markers
MAX_CLIQUE_SIZE = 16  # members; a move's table has 2 ** size entries
MAX_VERTICES = 2**31  # of a lattice; the 32nd bit is a flag

# These are round choices that keep memory to some gigabytes.
MAX_TABLE_ENTRIES = 2**30  # of given tables, and of a move's tables
MAX_DUALS = 2**29  # SoSPD's dual variables: members × labels
MAX_FACTOR_ENTRIES = 2**28  # of a potential that is made into a table
MAX_MESSAGE_ENTRIES = 2**30  # of all messages
MAX_PROGRAM_ENTRIES = 2**25  # of a linear or integer program
MAX_FILE_BYTES = 2**30  # of a model file, unpacked
MAX_FILE_UNARIES = 2**27  # variables × most labels of a model file

# A label-set function is enumerated by 2 ** labels calls. These are round choices that bound the time.
MAX_SUPPORT = 16  # labels, in solvers
MAX_ENUMERATED_LABELS = 22  # labels, in `is_monotone` and `monotone_closure`

# Features of a Gaussian kernel. Placing a point takes their number squared in steps. A round choice.
MAX_FEATURES = 64


class TooLarge(ValueError):
    """A request is past a limit, or past the memory there is."""


def check_limit(what: str, size: float, limit: float, remedy: str) -> None:
    """Raise `TooLarge` if `size` is over `limit`. The message names `what` was counted, and a `remedy`."""
    if size > limit:
        raise TooLarge(f"{what}: {size:,.0f} is over the limit of {limit:,.0f}; {remedy}")
