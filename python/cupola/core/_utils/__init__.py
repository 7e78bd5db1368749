"""The one private package of `cuda.core` that programs import from, since its exceptions are nowhere else."""
