"""The long run: `make fuzz`."""

import argparse
import sys
import traceback
import warnings
from collections import Counter

from differential.judge import trial
from differential.planted import Planted
from differential.small import Small

parser = argparse.ArgumentParser(prog="python -m differential")
parser.add_argument("--models", type=int, default=5000)
parser.add_argument("--first", type=int, default=0, help="the first seed")
parser.add_argument("--planted", type=int, default=100, help="one model in this many is large")
options = parser.parse_args()

warnings.simplefilter("ignore", UserWarning)  # some random scopes look like transposed edge lists
warnings.simplefilter("error", RuntimeWarning)
statuses, wrong = Counter(), set()
for seed in range(options.first, options.first + options.models):
    kind = Planted if seed % options.planted == options.planted - 1 else Small
    try:
        for method, result, found in trial(kind(seed), seed):
            statuses[result.status] += 1
            for fault in found:
                wrong.add(seed)
                print(f"{kind.__name__}({seed}), {method}: {fault}", flush=True)
    except Exception:
        wrong.add(seed)
        print(f"{kind.__name__}({seed}): {traceback.format_exc(-3)}", flush=True)
print(f"{options.models} models, {len(wrong)} wrong; {dict(statuses)}")
sys.exit(bool(wrong))
