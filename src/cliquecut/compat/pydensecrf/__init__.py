"""The interface of pydensecrf."""

from cliquecut.compat.pydensecrf import densecrf, eigen, utils

__all__ = ["densecrf", "eigen", "utils"]
