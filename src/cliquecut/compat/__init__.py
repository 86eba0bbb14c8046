"""The calls of PyMaxflow, gco-wrapper and pygco: `from cliquecut.compat import gco, maxflow`."""
