from threadpoolctl import threadpool_info, threadpool_limits

from sayagain.arrays import one_blas_thread


def numpy_threads():
    return [pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]]


def test_blas_has_one_thread_inside_and_the_programs_own_number_afterwards():
    with threadpool_limits(2, "blas"):
        with one_blas_thread():
            assert numpy_threads() == [1]
        assert numpy_threads() == [2]
