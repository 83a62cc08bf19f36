"""numba code on flat arrays: the sorted weighted window, ranks and controllers."""
