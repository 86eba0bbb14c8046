"""The public call for probabilities."""

from collections.abc import Iterable
from typing import Any

from cliquecut._checks import integer
from cliquecut._jit import Array
from cliquecut.marginals._gaussian_kernel import GaussianKernel
from cliquecut.marginals._iteration import MeanField
from cliquecut.marginals._work import require_memory
from cliquecut.marginals.terms._sweep import Sweeper
from cliquecut.model._dense import DenseUnary
from cliquecut.model._model import Model, check_model
from cliquecut.problem._problem import prepare
from cliquecut.solvers._drive import checked_threads


def mean_field(
    model: Model,
    kernels: GaussianKernel | Iterable[GaussianKernel] = (),
    *,
    iterations: int = 5,
    threads: int | None = None,
) -> Array:
    """Estimate each variable's probabilities, where a labelling's is proportional to `exp(-energy)`.

    Args:
        model: the unary costs, the mask, and its terms: any on pairs, `Potts` and `RobustPn` on larger
            cliques, `LabelCosts`, `Cooccurrence` and `SubsetCost`. Others raise `TypeError`.
        kernels: fully connected kernels to add to the model's energy.
        iterations: how often all variables are updated. With 0, only the unary costs count.
        threads: the most threads to use; by default, one for each core. The result is the same for any.

    Returns:
        float32 probabilities of shape `(*shape, labels)`. They are 0 for forbidden labels, and outside the
        mask. They are overconfident, and better for ranking than as odds.

    Notes:
        Pairs, and `Potts` on larger cliques, count by their exact expectation. Costs that differ by pair take
        labels² steps for each pair. `RobustPn` is exact up to 16 members and a truncation of 0.5, and beyond
        that is approximated in linear time. Costs of the labels in use count by a probability that each label
        is present, and the weakest label is judged first.

        The model's own terms are updated one variable at a time, on one thread, so that strong pairs do not
        oscillate. If the likeliest labels would break an `inf` of a pair, a solver finds labels that do not,
        and mean field goes on from those. That takes longer.

    Examples:
        The second point leans to label 1, but lies among points of label 0.

        >>> model = cc.Model([[0, 3], [1, 0], [0, 3], [3, 0]])
        >>> kernel = cc.GaussianKernel([[0.0], [0.1], [0.2], [9.0]], weight=4)
        >>> cc.mean_field(model, [kernel]).argmax(axis=-1).tolist()
        [0, 0, 0, 1]

    References:
        P. Krähenbühl and V. Koltun, "Efficient Inference in Fully Connected CRFs with Gaussian Edge
        Potentials", NIPS 2011.

        V. Vineet, J. Warrell and P. H. S. Torr, "Filter-based Mean-Field Inference for Random Fields with
        Higher-Order Terms and Product Label-Spaces", ECCV 2012.
    """
    check_model(model)
    iterations = integer("iterations", iterations, minimum=0)
    threads = checked_threads(threads)
    kernels = _listed(kernels)
    problem = prepare(model)
    unary = problem.unary
    unary.require_dense("mean field")
    for index, kernel in enumerate(kernels):
        kernel._check_fits(f"kernels[{index}]", unary.shape, unary.n_labels, unary.inside)
    require_memory(4 * unary.n * unary.n_labels + sum(kernel._bytes() for kernel in kernels))
    sweeper = None if problem.is_separable else Sweeper(problem)
    sources = [kernel._source(unary.inside, threads) for kernel in kernels]
    if sweeper is not None:
        return sweeper.run(sources, iterations, threads).reshape(*model.shape, model.n_labels)
    costs = unary.costs if isinstance(unary, DenseUnary) else unary.dense()
    field = MeanField(costs, sources, unary.inside, threads)
    return field.run(iterations).reshape(*model.shape, model.n_labels)


def _listed(kernels: Any) -> list[GaussianKernel]:
    """Return the argument `kernels`, which may also be one kernel, as a list."""
    listed = list(kernels) if isinstance(kernels, Iterable) else [kernels]
    for kernel in listed:
        if not isinstance(kernel, GaussianKernel):
            raise TypeError(f"kernels must be a list of GaussianKernel, found {type(kernel).__name__}")
    return listed
