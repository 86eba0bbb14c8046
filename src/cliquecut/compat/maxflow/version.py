"""The release of PyMaxflow whose interface this package offers. For the library's own, see `cliquecut`."""

__version__ = "1.3.2"
__version_core__ = (3, 0, 4)  # what that release reports for its max-flow library
