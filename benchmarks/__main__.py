import argparse
import importlib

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
    "stopping",
    "incremental",
    "candidates",
    "defaults",
)
GENERATED = {"stopping", "incremental", "candidates", "defaults"}  # these need no problem set

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Print the benchmark tables.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}; by default all")
    suites = parser.parse_args().suites or SUITES
    if not set(suites) <= set(SUITES):
        parser.error(f"the suites are {', '.join(SUITES)}")
    problems = load_problems()
    if problems is None and not set(suites) <= GENERATED:
        print(f"Skipped: {MISSING}")
        suites = [suite for suite in suites if suite in GENERATED]
    for suite in suites:
        module = importlib.import_module(f"benchmarks.{suite}")
        print(f"\n## {module.__doc__}")
        module.run(problems)
