"""Newton's iteration as a graph whose loop the device ends by itself."""

import numpy as np
from cupola import core, cuda


@cuda.jit
def improve(roots, squares, unsettled):
    i = cuda.grid(1)
    if i < len(roots):
        better = (roots[i] + squares[i] / roots[i]) / 2
        if abs(better - roots[i]) > 1e-12 * better:
            unsettled[0] = 1
        roots[i] = better


@cuda.jit
def decide(unsettled, again):
    if cuda.grid(1) == 0:
        cuda.set_conditional(again, unsettled[0])
        unsettled[0] = 0


device = core.Device()
device.set_current()
values = np.arange(1.0, 32769.0)
squares, roots = cuda.to_device(values), cuda.to_device(values)
unsettled = cuda.to_device(np.zeros(1, np.int32))

builder = device.create_graph_builder().begin_building()
again = builder.create_condition(default_value=1)
body = builder.while_loop(again).begin_building()
improve[128, 256, body](roots, squares, unsettled)
decide[128, 1, body](unsettled, again)
body.end_building()
graph = builder.end_building().complete()

stream = device.create_stream()
graph.launch(stream)
stream.sync()
np.testing.assert_allclose(roots.copy_to_host(), np.sqrt(values))
print(roots.copy_to_host()[:4])
