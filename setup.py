"""Builds the Cython core. Everything else is in pyproject.toml.

Each .pyx file is translated to C once, and built for the baseline under its own name. Those in
`VECTORISED` are built again for each other CPU variant, as `<name>_<variant>`.

SNN_FAST_VARIANTS=avx2,avx512   build only these CPU variants
SNN_FAST_CHECKED=1              turn on Cython's bounds checks
"""

import os
import platform
import runpy
import subprocess
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CORE = Path("snn_fast/_core")
CHECKED = os.environ.get("SNN_FAST_CHECKED") == "1"
C_FOLDER = "build/checked" if CHECKED else "build/cython"
VECTORISED = runpy.run_path(str(CORE / "modules.py"))["VECTORISED"]
# Cython's support code, such as memoryviews, which every module would otherwise repeat.
SHARED = "snn_fast._core._cyutility"

# Without contraction, every variant rounds a distance in the same way.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
# GCC would otherwise unroll the loops over lanes before it vectorises them, leaving them scalar,
# and turn the clearing of a few registers into a call of memset. It would also not inline an offer.
GCC_FLAGS = [
    "--param=max-completely-peel-times=8",
    "-fno-loop-unroll-and-jam",
    "-fno-tree-loop-distribute-patterns",
    "--param=max-inline-insns-single=400",
]
OWN_FLAGS = {"linking": ["-fno-tree-vectorize"]}
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [f"-mavx512{part}" for part in ("f", "bw", "dq", "vl", "vpopcntdq")]
VARIANTS = {
    "baseline": [],
    "avx2": AVX2,
    "avx512": [*AVX2, *AVX512, "-mprefer-vector-width=512"],
}


def translate() -> list[Extension]:
    modules = [
        Extension(".".join(source.with_suffix("").parts), [source.as_posix()])
        for source in sorted(CORE.rglob("*.pyx"))
    ]
    return cythonize(
        [*modules, Extension(SHARED, [f"{CORE.as_posix()}/_cyutility.c"])],
        build_dir=C_FOLDER,
        nthreads=os.cpu_count(),
        shared_utility_qualified_name=SHARED,
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    )


def write_wrapper(source: Path, variant: str) -> Path:
    """A C file that is the same module under the variant's name."""
    wrapper = source.with_stem(f"{source.stem}_{variant}")
    if not wrapper.exists():
        wrapper.write_text(
            f'#define PyInit_{source.stem} PyInit_{wrapper.stem}\n#include "{source.name}"\n'
        )
    return wrapper


def for_variant(module: Extension, variant: str) -> Extension:
    name, source = module.name, Path(module.sources[0])
    flags = FLAGS + VARIANTS[variant] + OWN_FLAGS.get(source.stem, [])
    if variant != "baseline":
        name, source = f"{name}_{variant}", write_wrapper(source, variant)
    return Extension(
        name,
        [source.as_posix()],
        depends=module.sources,
        define_macros=[
            ("CPU_LEVEL", str(list(VARIANTS).index(variant))),
            # Without AVX-512's 32 wide registers, a group of four would spill.
            ("GROUP", "4" if variant == "avx512" else "2"),
        ],
        extra_compile_args=flags,
    )


def extensions() -> list[Extension]:
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    default = ",".join(VARIANTS) if is_x86 else "baseline"
    wanted = os.environ.get("SNN_FAST_VARIANTS", default).split(",")
    found = []
    for module in translate():
        is_vectorised = module.name.removeprefix("snn_fast._core.") in VECTORISED
        for variant in wanted if is_vectorised else ["baseline"]:
            found.append(for_variant(module, variant))
    return found


class BuildCore(build_ext):
    def build_extensions(self) -> None:
        command = [*self.compiler.compiler_so, "--version"]
        if "clang" not in subprocess.run(command, capture_output=True, text=True).stdout:
            for extension in self.extensions:
                extension.extra_compile_args = extension.extra_compile_args + GCC_FLAGS
        self.parallel = os.cpu_count()
        super().build_extensions()


if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(cmdclass={"build_ext": BuildCore}, ext_modules=extensions())
