"""Cupola: Python kernels, the CUDA object model and the C APIs in one package."""
