"""Machine code that depends on no version of Python or Numba: making, storing and loading it."""
