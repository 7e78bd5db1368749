"""NVIDIA's libdevice, for kernels: `libdevice.cosf` is `__nv_cosf`.

Arguments are converted to the parameter types. A result that C returns through a pointer comes back in a tuple.
"""

from __future__ import annotations

from typing import Any

from cupola import types
from cupola.compiler._external import ExternFunction
from cupola.cuda._language import local

_KERNEL_LIBRARY = True

_TYPES: dict[str, Any] = {
    "f": types.float32,
    "d": types.float64,
    "h": types.int16,
    "i": types.int32,
    "l": types.int64,
    "u": types.uint32,
    "q": types.uint64,
    "v": types.void,
}
# A signature is the result's letter, then those of the parameters. A capital is a result passed by pointer, and "x"
# is either float type: float32 for the name with an "f" after it. A name that ends in "_" has four roundings.
_SIGNATURES = {
    "xx": """acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi erf erfc erfcinv erfcx erfinv exp exp10 exp2
        expm1 fabs floor j0 j1 lgamma log log10 log1p log2 logb nearbyint normcdf normcdfinv rcbrt rint round rsqrt sin
        sinh sinpi sqrt tan tanh tgamma trunc y0 y1""",
    "xxx": "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder",
    "xxxx": "fma",
    "xxi": "ldexp powi scalbn",
    "xix": "jn yn",
    "ix": "ilogb",
    "lx": "llrint llround",
    "xxI": "frexp",
    "xxX": "modf",
    "xxxI": "remquo",
    "vxXX": "sincos sincospi",
    "vfFF": "fast_sincosf",
    "ff": """fast_cosf fast_exp10f fast_expf fast_log10f fast_log2f fast_logf fast_sinf fast_tanf frcp_ frsqrt_rn fsqrt_
        saturatef""",
    "fff": "fadd_ fdiv_ fmul_ fsub_ fast_fdividef fast_powf",
    "ffff": "fmaf_",
    "dd": "drcp_ dsqrt_",
    "ddd": "dadd_ ddiv_ dmul_",
    "dddd": "fma_",
    "ii": "abs clz ffs popc",
    "iii": "hadd max min mul24 mulhi rhadd",
    "iiii": "byte_perm sad",
    "uu": "brev",
    "uuu": "uhadd umax umin umul24 umulhi urhadd",
    "uuuu": "usad",
    "il": "clzll ffsll popcll",
    "ll": "llabs",
    "lll": "llmax llmin mul64hi",
    "qq": "brevll",
    "qqq": "ullmax ullmin umul64hi",
    "if": "finitef float2int_ float_as_int isinff isnanf signbitf",
    "id": "double2hiint double2int_ double2loint isfinited isinfd isnand signbitd",
    "uf": "float2uint_",
    "ud": "double2uint_",
    "lf": "float2ll_",
    "ld": "double2ll_ double_as_longlong",
    "qf": "float2ull_",
    "qd": "double2ull_",
    "hf": "float2half_rn",
    "fh": "half2float",
    "fd": "double2float_",
    "fi": "int2float_ int_as_float",
    "fu": "uint2float_",
    "fl": "ll2float_",
    "fq": "ull2float_",
    "di": "int2double_rn",
    "dii": "hiloint2double",
    "du": "uint2double_rn",
    "dl": "ll2double_ longlong_as_double",
    "dq": "ull2double_",
}


def _signatures() -> dict[str, str]:
    found = {}
    for letters, names in _SIGNATURES.items():
        for name in names.split():
            if "x" in letters:
                found[name] = letters.replace("x", "d").replace("X", "D")
                found[name + "f"] = letters.replace("x", "f").replace("X", "F")
            else:
                found |= dict.fromkeys(
                    [name + mode for mode in ("rd", "rn", "ru", "rz")] if name[-1] == "_" else [name], letters
                )
    return found


def _with_results(function: ExternFunction, letters: str) -> Any:
    result = _TYPES[letters[-1].lower()]
    pointer: Any = types.CPointer(result)

    def one_more(*arguments: Any) -> Any:
        out = local.array(1, result)
        return function(*arguments, pointer(out)), out[0]

    def pair(x: Any) -> Any:
        out = local.array(2, result)
        function(x, pointer(out), pointer(out[1:]))
        return out[0], out[1]

    return pair if letters[0] == "v" else one_more


def __getattr__(name: str) -> Any:
    if name not in _LETTERS:
        raise AttributeError(f"libdevice has no function {name!r}")
    letters = _LETTERS[name]
    result, *parameters = (types.CPointer(_TYPES[c.lower()]) if c.isupper() else _TYPES[c] for c in letters)
    function: Any = ExternFunction(f"__nv_{name}", types.signature(result, *parameters), abi="c")
    if not letters.islower():
        function = _with_results(function, letters)
        function.__name__ = function.__qualname__ = name
    function.__doc__ = f"libdevice's `{result} __nv_{name}({', '.join(map(str, parameters))})`."
    globals()[name] = function
    return function


def __dir__() -> list[str]:
    return __all__


_LETTERS = _signatures()
__all__ = sorted(_LETTERS)
