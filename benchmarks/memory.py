"""Growth of the peak resident size above the inputs, each in a new process"""

import cliquecut as cc
from benchmarks import cuts, energies
from benchmarks.measure import header, in_new_process, peak_growth, row


def _bytes_each(name, threads):
    """With no threads, PyMaxflow's."""
    problem = energies.volume(160) if name == "volume(160)" else cuts.INSTANCES[name]()
    if threads:
        cc.solve(problem.model(), "expansion", threads=threads)  # loads the kernels
        growth, _ = peak_growth(lambda: cc.solve(problem.model(), "expansion", threads=threads))
    else:
        graph = problem.as_graph()
        growth, _ = peak_growth(lambda: cuts.pymaxflow(graph))
    return round(growth / problem.unary[..., 0].size)


def run(_problems):
    header("bytes a variable", "1 thread", "2 threads", "PyMaxflow")
    row("volume(160)", *(in_new_process(_bytes_each, "volume(160)", threads) for threads in (1, 2)), "")
    for name in ("scan6_regional", "cloud_regional"):
        row(name, *(in_new_process(_bytes_each, name, threads) for threads in (1, 2, 0)))
