import numba

from frugalzero.runtime.compiling import NOTICE, telling_of_compiling


def kernel(module):
    def double(x):
        return 2 * x

    double.__module__ = module
    return numba.njit(double)


def test_compiling_our_kernels_is_told_once_and_a_users_never():
    lines = []
    with telling_of_compiling(lines.append):
        kernel("my_env")(1)
        assert not lines
        for _ in range(2):
            kernel("frugalzero.search")(1)
    assert lines == [NOTICE]
