"""The interface of pydensecrf: `DenseCRF`, `DenseCRF2D`, their constants and unaries, and all of `utils`.

As in pydensecrf, a number as `compat` rewards equal labels, while a vector or a matrix holds costs. These
cases differ:

| Case | pydensecrf | Here |
|---|---|---|
| arrays for a CRF | only float32, or uint8 for `rgbim`, in C order | any real dtype and layout |
| `srgb` | in levels of uint8 | in the image's own units |
| the probabilities | a wrapped Eigen matrix | a NumPy array |
| NaN, a width of 0, a `compat` of the wrong size, a negative label | accepted | `ValueError` |
| other bad arguments of `utils` | `AssertionError` or `IndexError` | `ValueError` |
| too few `sdims` or `schan` for a bilateral kernel | the rest are 1 | the same, with a warning |
"""

from cliquecut.compat.pydensecrf import densecrf, eigen, utils

__all__ = ["densecrf", "eigen", "utils"]
