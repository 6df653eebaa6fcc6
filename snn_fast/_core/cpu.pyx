# Built for the baseline, so that it can ask what else the processor runs.

from snn_fast._core.compiler cimport HAS_AVX2, HAS_AVX512, HAS_EXTRAS


def supported_variants():
    """The kernel builds that this processor can run, from the slowest to the fastest."""
    variants = ["baseline"]
    if HAS_AVX2:
        variants.append("avx2")
        if HAS_AVX512 and HAS_EXTRAS:
            variants.append("avx512")
    return variants
