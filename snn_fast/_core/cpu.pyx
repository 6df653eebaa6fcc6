# Built for the baseline, so that it can ask what else the processor runs.

cdef extern from *:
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


def supported_variants():
    """The kernel builds that this processor can run, from the slowest to the fastest."""
    variants = ["baseline"]
    if HAS_AVX2:
        variants.append("avx2")
        if HAS_AVX512 and HAS_EXTRAS:
            variants.append("avx512")
    return variants
