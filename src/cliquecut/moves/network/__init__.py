"""How a move is written as a flow network, cut, and priced.

The words of this package:

- A *node* is a variable in the network's numbering, which `Layout` may change to keep neighbours close.
- A *chunk* is a block of `2 ** shift` consecutive nodes, the unit in which work is tracked. It *owns* the
cliques whose lowest member it holds.
- In a move each variable is offered one *other* label. It is *free* if it may take that, and else *fixed*.
- *Quanta* are the integer units to which costs are rounded for the flow.
- A *hub* is an auxiliary node, which stands for a clique or a label and not for a variable.
- A *slab* is a range of chunks that one thread works on, and a *seam* is where cliques join two slabs.
"""
