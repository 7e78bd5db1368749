"""Ready-made kernels: `reduction.Reduce` and `transpose.transpose`."""
