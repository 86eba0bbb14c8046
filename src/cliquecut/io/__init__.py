"""Model files: UAI, LG, WCSP and OpenGM HDF5. Private."""
