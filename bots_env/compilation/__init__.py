"""How kernels are compiled and cached. This is the only package that imports numba."""

from bots_env.compilation.kernels import HoldsKernels, Kernel, by_seats, helper, kernel, subroutine

__all__ = ["HoldsKernels", "Kernel", "by_seats", "helper", "kernel", "subroutine"]
