"""The public call for probabilities."""

from collections.abc import Iterable

from cliquecut._checks import integer
from cliquecut._jit import Array
from cliquecut.marginals._gaussian_kernel import GaussianKernel
from cliquecut.marginals._iteration import MeanField
from cliquecut.marginals._terms import term_sources
from cliquecut.model._model import Model, check_model


def mean_field(
    model: Model,
    kernels: GaussianKernel | Iterable[GaussianKernel] = (),
    *,
    iterations: int = 5,
    threads: int | None = None,
) -> Array:
    """Estimate each variable's probabilities, where a labelling's is proportional to `exp(-energy)`.

    Args:
        model: the unary costs, the mask, and any terms.
        kernels: fully connected kernels to add to the model's energy.
        iterations: how often all variables are updated. With 0, only the unary costs count.
        threads: the most threads to use; by default, one for each core. The result is the same for any.

    Returns:
        float32 probabilities of shape `(*shape, labels)`. They are 0 outside the mask.

    Examples:
        The second point leans to label 1, but lies among points of label 0.

        >>> model = cc.Model([[0, 3], [1, 0], [0, 3], [3, 0]])
        >>> kernel = cc.GaussianKernel([[0.0], [0.1], [0.2], [9.0]], weight=4)
        >>> cc.mean_field(model, [kernel]).argmax(axis=-1).tolist()
        [0, 0, 0, 1]
    """
    check_model(model)
    iterations = integer("iterations", iterations, minimum=0)
    kernels = [kernels] if isinstance(kernels, GaussianKernel) else list(kernels)
    unary = model._unary  # noqa: SLF001
    sources = term_sources(model)
    sources += [kernel._source(unary.inside) for kernel in kernels]  # noqa: SLF001
    field = MeanField(unary.dense(), sources, unary.inside, threads)
    return field.run(iterations).reshape(*model.shape, model.n_labels)
