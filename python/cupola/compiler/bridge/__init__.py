"""Runs what libraries have taught Numba: typing templates, data models and llvmlite code.

Numba types an operation and lowers it into one LLVM function, which the backend inlines. These modules import Numba,
so they are loaded only once `_numba_registries` has found an extension at work.
"""
