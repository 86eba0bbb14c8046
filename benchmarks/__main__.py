import argparse
import importlib
import sys

from benchmarks.problem_set import MISSING, load_problems

SUITES = (
    "higher_order",
    "pairwise",
    "cooccurrence",
    "segmentation",
    "bounds",
    "files",
    "large",
    "scaling",
    "outgrown",
    "stereo",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Print the benchmark tables.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}; by default all")
    suites = parser.parse_args().suites or SUITES
    if not set(suites) <= set(SUITES):
        parser.error(f"the suites are {', '.join(SUITES)}")
    problems = load_problems()
    if problems is None:
        print(f"Skipped: {MISSING}")
        sys.exit()
    for suite in suites:
        module = importlib.import_module(f"benchmarks.{suite}")
        print(f"\n## {module.__doc__}")
        module.run(problems)
