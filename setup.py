"""Builds the Cython core. Everything else is in pyproject.toml.

SNN_FAST_VARIANTS=avx2,avx512   build only these CPU variants
SNN_FAST_CHECKED=1              turn on Cython's bounds checks
"""

import os
import platform
import subprocess
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CORE = Path("snn_fast/_core")
CHECKED = os.environ.get("SNN_FAST_CHECKED") == "1"

# Without contraction, every variant rounds a distance in the same way.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
# GCC would otherwise unroll the loops over lanes before it vectorises them, leaving them scalar,
# and turn the clearing of a few registers into a call of memset.
GCC_FLAGS = [
    "--param=max-completely-peel-times=8",
    "-fno-loop-unroll-and-jam",
    "-fno-tree-loop-distribute-patterns",
]
OWN_FLAGS = {"linking": ["-fno-tree-vectorize"]}
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [f"-mavx512{part}" for part in ("f", "bw", "dq", "vl", "vpopcntdq")]
VARIANTS = {
    "baseline": [],
    "avx2": AVX2,
    "avx512": [*AVX2, *AVX512, "-mprefer-vector-width=512"],
}


def extensions() -> list[Extension]:
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    default = ",".join(VARIANTS) if is_x86 else "baseline"
    wanted = os.environ.get("SNN_FAST_VARIANTS", default).split(",")
    found = []
    for source in sorted(CORE.rglob("*.pyx"), reverse=True):
        variant = source.stem.partition("_")[2]
        if variant and variant not in wanted:
            continue
        level = list(VARIANTS).index(variant or "baseline")
        found.append(
            Extension(
                ".".join(source.with_suffix("").parts),
                [source.as_posix()],
                # Without AVX-512's 32 wide registers, a group of four would spill.
                define_macros=[("CPU_LEVEL", str(level)), ("GROUP", "4" if level == 2 else "2")],
                extra_compile_args=FLAGS
                + VARIANTS[variant or "baseline"]
                + OWN_FLAGS.get(source.stem, []),
            )
        )
    return found


class BuildCore(build_ext):
    def build_extensions(self) -> None:
        command = [*self.compiler.compiler_so, "--version"]
        if "clang" not in subprocess.run(command, capture_output=True, text=True).stdout:
            for extension in self.extensions:
                extension.extra_compile_args = extension.extra_compile_args + GCC_FLAGS
        self.parallel = os.cpu_count()
        super().build_extensions()


setup(
    cmdclass={"build_ext": BuildCore},
    ext_modules=cythonize(
        extensions(),
        build_dir="build/checked" if CHECKED else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
)
