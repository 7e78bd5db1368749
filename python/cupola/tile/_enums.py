"""The modes that operations on tiles take."""

from __future__ import annotations

import enum


class MemoryOrder(enum.Enum):
    """How an access is ordered with the others of its block, as in C++. A `WEAK` one is not atomic."""

    WEAK = "weak"
    RELAXED = "relaxed"
    ACQUIRE = "acquire"
    RELEASE = "release"
    ACQ_REL = "acq_rel"


class MemoryScope(enum.Enum):
    """Who sees that order. `NONE` goes with `MemoryOrder.WEAK`."""

    NONE = "none"
    BLOCK = "block"
    CLUSTER = "cluster"
    DEVICE = "device"
    SYS = "sys"


class PaddingMode(enum.Enum):
    """What a load gives for the elements beyond the end of an array."""

    UNDETERMINED = "undetermined"
    ZERO = "zero"
    NEG_ZERO = "neg_zero"
    NAN = "nan"
    POS_INF = "pos_inf"
    NEG_INF = "neg_inf"


class RoundingMode(enum.Enum):
    """IEEE 754's five directions, and the two faster ways of dividing and of taking functions of float32."""

    RN = "nearest_even"
    RZ = "zero"
    RM = "negative_inf"
    RP = "positive_inf"
    RA = "nearest_away"
    FULL = "full"
    APPROX = "approx"
    RZI = "nearest_int_to_zero"
