"""The packages that only an extra installs, and the error for one that is missing.

Import such a package inside the function that needs it, under `with optional_import():`.
"""

import contextlib
from collections.abc import Iterator

# For each optional module, the smallest extra of pyproject.toml that brings it.
EXTRAS = {
    **dict.fromkeys(["rich", "typer"], "cli"),
    **dict.fromkeys(["imagecodecs", "joblib", "matplotlib", "PIL", "skimage", "tifffile"], "images"),
    **dict.fromkeys(["nibabel", "nrrd", "SimpleITK"], "scans"),
    "rasterio": "maps",
    "h5py": "hdf5",
    "highspy": "exact",
    "networkx": "networkx",
    **dict.fromkeys(["dask", "distributed", "zarr"], "dask"),
}


class MissingExtra(ModuleNotFoundError):
    """An optional package is not installed. The message has the line that installs it."""


def how_to_install(module: str) -> str:
    """Return the sentence that gives the line to run."""
    line = f'pip install ".[{EXTRAS[module]}]"'
    return f'In your clone of cliquecut, run pip install ".[all]" for everything, or {line} for this'


@contextlib.contextmanager
def optional_import() -> Iterator[None]:
    """Turn the failure to find an optional package into a `MissingExtra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        if module not in EXTRAS:
            raise
        message = f"this needs the module {module}, which is not installed. {how_to_install(module)}"
        raise MissingExtra(message, name=module) from None
