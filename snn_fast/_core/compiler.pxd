# All that the kernels ask of the compiler and the build. Another compiler changes only this file.

from libc.math cimport fma
from libc.stdint cimport uint64_t

cdef extern from * nogil:
    """
    #if defined(__x86_64__)
    #define cpu_has(feature) __builtin_cpu_supports(#feature)
    #else
    #define cpu_has(feature) 0
    #endif
    """
    const bint HAS_AVX2 "(cpu_has(avx2) && cpu_has(fma) && cpu_has(bmi) && cpu_has(bmi2))"
    const bint HAS_AVX512 "(cpu_has(avx512f) && cpu_has(avx512bw) && cpu_has(avx512dq))"
    const bint HAS_EXTRAS "(cpu_has(avx512vl) && cpu_has(avx512vpopcntdq))"

    int count_bits "__builtin_popcountll"(uint64_t)
    int lowest_bit "__builtin_ctzll"(uint64_t)
    void prefetch "__builtin_prefetch"(const void*)

    # Set by setup.py: 0 for the baseline, 1 for AVX2, 2 for AVX-512.
    const int CPU_LEVEL
    # Also set there: the rows that pass over a tile together, so that their steps overlap in time.
    enum: GROUP
