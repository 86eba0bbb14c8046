"""Model files: UAI, LG and OpenGM HDF5. Private."""
