"""The processor that code is compiled for, and the instruction sets for which it is shipped."""

import os
import platform
from functools import cache
from typing import Any, NamedTuple

from llvmlite import binding


class InstructionSet(NamedTuple):
    name: str
    cpu: str
    """LLVM's name for the least processor that has it."""
    features: frozenset[str]
    vector_bytes: int
    """Six such vectors fill three quarters of the registers."""
    is_usual: bool = True
    """Whether a wheel for any machine of the platform holds it."""


_V2 = frozenset("cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3".split())  # noqa: SIM905
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}
_X86 = (
    InstructionSet("avx512", "x86-64-v4", _V4, 256),
    InstructionSet("avx2", "x86-64-v3", _V3, 64),
    InstructionSet("sse2", "x86-64", frozenset(), 64, is_usual=False),
)
_OTHER = (InstructionSet("generic", "generic", frozenset(), 64),)
INSTRUCTION_SETS = _X86 if platform.machine().lower() in ("x86_64", "amd64") else _OTHER
"""Those of this platform, from the best down."""


class Processor(NamedTuple):
    cpu: str
    features: str
    """As in ``+avx2,-avx512f``."""

    def lacks(self, instructions: InstructionSet) -> list[str]:
        own = self.features.split(",")
        return sorted(name for name in instructions.features if f"+{name}" not in own)

    @property
    def best(self) -> InstructionSet:
        return next(each for each in INSTRUCTION_SETS if not self.lacks(each))

    def machine(self) -> Any:
        """LLVM's generator of code that can be loaded at any address."""
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        target = binding.Target.from_triple(binding.get_process_triple())
        relocation = {"x86": "static", "ppc": "pic"}.get(target.name[:3], "default")
        return target.create_target_machine(
            self.cpu, self.features, opt=3, reloc=relocation, codemodel="jitdefault", jit=True
        )


@cache
def processor() -> Processor:
    """The one at hand, unless Numba's environment variables describe another."""
    cpu, features = os.environ.get("NUMBA_CPU_NAME"), os.environ.get("NUMBA_CPU_FEATURES")
    if features is None and cpu != "generic":
        try:
            found = binding.get_host_cpu_features()
        except RuntimeError:  # LLVM cannot tell on this platform.
            found = binding.FeatureMap()
        if os.environ.get("NUMBA_ENABLE_AVX") == "0":
            found.update({name: False for name in found if name.startswith("avx")})
        features = found.flatten()
    return Processor(cpu or binding.get_host_cpu_name(), features or "")
