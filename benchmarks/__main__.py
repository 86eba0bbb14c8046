import argparse
import importlib

from benchmarks.problem_set import load_problems, skipped

# In the order of the manual. The chart draws what the suites before it have recorded.
SUITES = (
    "single_cuts",
    "pairwise",
    "messages",
    "higher_order",
    "patch_cuts",
    "bits",
    "curvature",
    "second_order",
    "smooth",
    "small",
    "compat",
    "defaults",
    "incremental",
    "candidates",
    "cooccurrence",
    "budgets",
    "label_sets",
    "bounds",
    "files",
    "dense",
    "segmentation",
    "scribbles",
    "stereo",
    "threads",
    "memory",
    "chart",
    "startup",
    "stopping",
    "scaling",
    "blocks",
    "rasters",
)
NEED_DATA = {"files", "dense", "segmentation", "scribbles"}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Print the benchmark tables.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}; by default all")
    suites = parser.parse_args().suites or SUITES
    if not set(suites) <= set(SUITES):
        parser.error(f"the suites are {', '.join(SUITES)}")
    problems = load_problems()
    for suite in suites:
        if problems is None and suite in NEED_DATA:
            skipped(f"the suite {suite}")
            continue
        module = importlib.import_module(f"benchmarks.{suite}")
        print(f"\n## {module.__doc__}")
        module.run(problems)
