"""What `cuda.warp`, `cuda.block` and `cupola.compute` are made of, in the kernel language."""
