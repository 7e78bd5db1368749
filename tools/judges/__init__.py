"""Random programs, and other people's code that says what each must give.

    PYTHONPATH=tools python -m judges scalars --count 1000    judged by Numba-CUDA's own PTX
    PYTHONPATH=tools python -m judges arrays --count 1000     judged by CPython and NumPy
    PYTHONPATH=tools python -m judges tiles --count 1000      tile kernels, judged by NumPy
    PYTHONPATH=tools python -m judges.streams --steps 1000    streams, events and frees, judged by NumPy

A program follows from its seed alone. One that Cupola gets wrong is shrunk and printed. If JUDGES_KEEP names a
folder, Numba-CUDA's PTX is kept there, which makes a second run of the same seeds several times as fast.
"""
