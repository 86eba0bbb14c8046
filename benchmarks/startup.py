"""Compiling, each time in a new process"""

import os
import subprocess
import sys
import tempfile

from benchmarks.measure import header, row, timed

FIRST_SOLVE = """
import cliquecut as cc, numpy as np
unary = np.random.default_rng(0).random((100, 100, 5))
cc.solve(cc.Model(unary).add(cc.Potts(), cc.Neighbors(4), 0.3), "expansion")
"""
COMMANDS = {
    "import and a first Potts solve": ["-c", FIRST_SOLVE],
    "cliquecut demo": ["-m", "cliquecut", "demo"],
    "cliquecut compile": ["-m", "cliquecut", "compile"],
}


def run(_problems):
    header("seconds for", "with an empty kernel cache", "after that")
    for name, arguments in COMMANDS.items():
        with tempfile.TemporaryDirectory() as folder:

            def command(arguments=arguments, folder=folder):
                environment = {**os.environ, "NUMBA_CACHE_DIR": folder}
                subprocess.run(
                    [sys.executable, *arguments], env=environment, cwd=folder, check=True, capture_output=True
                )

            row(name, *(f"{timed(command, 1)[0]:.1f}" for _ in range(2)))
