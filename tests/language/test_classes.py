"""Dataclasses, named tuples and enums. CPython runs the same functions."""

import copy
import ctypes
import enum
import gc
import pickle
import sys
import weakref
from dataclasses import InitVar, astuple, dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pytest
from cupola import core, cuda, errors


@dataclass(frozen=True, order=True)
class V:
    x: float
    y: float = 2.0
    SCALE: ClassVar[float] = 10.0

    def __add__(self, other):
        return V(self.x + other.x, self.y + other.y)

    def __radd__(self, other):
        return V(self.x + other, self.y + other)

    def __neg__(self):
        return type(self)(-self.x, -self.y)

    def __call__(self, t, *, offset=0.0):
        return self.x * t + offset

    @property
    def square(self):
        return self.x * self.x + self.y * self.y

    @classmethod
    def diagonal(cls, t):
        return cls(t, t * cls.SCALE)

    @staticmethod
    def twice(t):
        return 2 * t


@dataclass(frozen=True, slots=True)
class Ray:
    origin: V
    direction: V = field(default_factory=lambda: V(0.0, 1.0))
    depth: int = field(default=3, kw_only=True)


@dataclass
class Counter:
    total: float = 0.0
    calls: int = 0

    def add(self, x):
        self.total += x
        self.calls += 1
        return self

    @property
    def mean(self):
        return self.total / self.calls

    @mean.setter
    def mean(self, value):
        self.total = value * self.calls


@dataclass
class Weighted(Counter):
    weight: InitVar[float] = 1.0
    twice: float = field(init=False)

    def __post_init__(self, weight):
        self.twice = 2 * weight

    def add(self, x):
        return super().add(x * self.twice)


@dataclass
class Interval:
    low: float
    high: float

    def __init__(self, centre, radius=1.0):
        self.low, self.high = centre - radius, centre + radius


@dataclass
class Stack:
    items: np.ndarray
    top: int = 0

    def push(self, x):
        self.items[self.top] = x
        self.top += 1

    def pop(self):
        self.top -= 1
        return self.items[self.top]


class Span(NamedTuple):
    start: np.int32
    length: np.float32 = 1.0

    @classmethod
    def unit(cls, start):
        return cls(start)

    @property
    def stop(self):
        return self.start + self.length


class Colour(enum.Enum):
    RED = 1
    BLUE = 4


class Access(enum.Flag):
    READ = 1
    WRITE = 2


UP = Ray(V(1.0, 2.0))


def operators(v, t):
    w = -(v + V(t)) + V.diagonal(t)
    return w.x, w.y, w.square, w(t, offset=1.0), v.twice(t), v.diagonal(1.0).y, v.SCALE, sum((v, w)).x


def comparisons(v, t):
    w = V(t, t)
    return v == w, v != w, v < w, v >= w, v == replace(v), v == 1, max(v, w).x, isinstance(v, V), isinstance(v, Ray)


def nesting(v, t):
    ray = Ray(v, depth=5)
    for _ in range(3):
        ray = replace(ray, origin=ray.origin + ray.direction + UP.origin, depth=ray.depth - 1)
    return ray.origin.x, ray.origin.y, ray.depth, UP.direction.square, astuple(ray), (ray if t > 0 else UP).depth


def aliases_see_changes(v, t):
    a = Counter()
    b, c = a, copy.copy(a)
    b.add(t).add(v.x)
    c.add(1.0)
    a.mean = 7.0
    return a.total, b.calls, c.total, a is b, a is c, a == c, a == replace(b)


def each_round_makes_a_new_one(v, t):
    previous = Counter(t)
    for i in range(4):
        current = Counter(1.0)
        current.total += previous.total * i
        previous = current
    return previous.total


def inheritance(v, t):
    w = Weighted(weight=t)
    w.add(v.x)
    return w.total, w.calls, w.mean, isinstance(w, Counter), Interval(t, radius=v.y).high


def a_field_is_an_array(v, t):
    stack = Stack(np.zeros(4))
    for i in range(3):
        stack.push(t * i)
    return stack.pop() + 10 * stack.pop(), stack.top


def named_tuples(v, t):
    s = Span.unit(2)
    return s._replace(length=t).stop, s.unit(4).stop, len(s._fields)


def enums(v, t):
    return Colour(int(v.x) * 4) is Colour.BLUE, Colour(1).value, Access(int(t)).value


FUNCTIONS = operators, comparisons, nesting, aliases_see_changes, each_round_makes_a_new_one, inheritance


@pytest.mark.parametrize("function", [*FUNCTIONS, a_field_is_an_array, named_tuples, enums])
def test_a_function_gives_what_python_gives(agrees, function):
    agrees(function, V(1.0, -4.0), 3.0)


@dataclass
class Particle:
    alive: bool
    position: cuda.float32x3
    colour: Colour
    frame: cuda.float32x2x2
    span: Span
    history: np.dtype((np.int16, 3))
    pair: tuple[np.int8, float]

    def step(self, dt):
        self.position.y += dt
        self.frame[0, 1] = dt
        self.history[1] += 5
        self.span = self.span._replace(start=self.span.start + 1)
        self.colour = Colour.BLUE
        self.pair = self.pair[0] + 1, dt


def test_the_dtype_is_the_c_struct():
    class Struct(ctypes.Structure):
        class Pair(ctypes.Structure):
            _fields_ = [("a", ctypes.c_int8), ("b", ctypes.c_double)]

        _fields_ = [
            ("alive", ctypes.c_bool),
            ("position", ctypes.c_float * 3),
            ("colour", ctypes.c_int64),
            ("frame", ctypes.c_float * 4),
            ("span", ctypes.c_int32 * 2),
            ("history", ctypes.c_int16 * 3),
            ("pair", Pair),
        ]

    dtype = cuda.dtype_of(Particle)
    assert [dtype.fields[name][1] for name in dtype.names] == [getattr(Struct, name).offset for name in dtype.names]
    assert dtype.itemsize == ctypes.sizeof(Struct)


@pytest.mark.parametrize(
    "place", [lambda a: a, cuda.to_device, lambda a: pickle.loads(pickle.dumps(cuda.to_device(a)))]
)
def test_an_item_changes_in_place(place):
    @cuda.jit
    def kernel(particles):
        before = particles[0].copy()
        particles[0].step(0.5)
        particles[1] = before
        particles[1].alive = particles.position[0].y > particles[1].position.y

    host = np.zeros(2, cuda.dtype_of(Particle))
    host["frame"], host["colour"] = np.eye(2), 1
    given = place(host)
    kernel[1, 1](given)
    first, second = np.asarray(given)
    assert first["position"].tolist() == (0, 0.5, 0) and first["frame"].tolist() == [[1, 0.5], [0, 1]]
    assert (first["history"].tolist(), first["span"]["start"], first["pair"].tolist()) == ([0, 5, 0], 1, (1, 0.5))
    assert (first["colour"], second["colour"], second["alive"], second["span"]["start"]) == (4, 1, True, 0)


@pytest.mark.parametrize("cls", [V, Span])
def test_frozen_items_are_values_in_any_memory(cls):
    @cuda.jit
    def kernel(a):
        shared, local = cuda.shared.array(2, cls), cuda.local.array(1, a.dtype)
        shared[0], shared[1] = a[0], a[1]
        shared[0], shared[1] = shared[1], shared[0]
        local[0] = cls(7, 8.0)
        a[0], a[1], a[2] = shared[0], shared[1], local[0]

    a = cuda.device_array(3, cls)
    a.copy_to_device(np.array([(1, 2), (3, 4), (5, 6)], a.dtype))
    kernel[1, 1](a)
    assert a.copy_to_host().tolist() == [(3, 4), (1, 2), (7, 8)]


def test_instances_go_into_device_arrays():
    a = cuda.to_device([Counter(1.5, 2), Counter()])
    a[1] = Counter(3, 4)
    assert a.copy_to_host().tolist() == [(1.5, 2), (3, 4)] and cuda.typeof(a).dtype.instance_class is Counter


def test_classes_with_one_layout_stay_apart():
    @dataclass(frozen=True)
    class W:
        x: float
        y: float

        @property
        def square(self):
            return -1.0

    @cuda.jit
    def kernel(a, out):
        out[0] = a[0].square if hasattr(a[0], "square") else 0

    out = np.zeros(1)
    for dtype, wanted in (cuda.dtype_of(V), 2), (cuda.dtype_of(W), -1), (np.dtype("f8,f8", align=True), 0):
        kernel[1, 1](cuda.to_device(np.ones(1, dtype)), out)
        assert out[0] == wanted


def test_a_copy_of_a_plain_record_is_its_own(agrees):
    def swap(a):
        kept = a[0].copy()
        a[0] = a[1]
        a[1] = kept

    agrees(swap, np.array([(1, 2.0), (3, 4.0)], "i4,f8"))


@dataclass
class Settings:
    data: Any
    dt: np.float32
    gravity: cuda.float32x2
    colour: Colour
    rule: Any = None


@cuda.jit
def apply_settings(s):
    s.data[0] = s.dt * s.gravity.y + s.colour.value
    if s.rule is not None:
        s.data[1] = s.rule(s.dt.itemsize)


@pytest.mark.parametrize("gravity", [(0, 2), np.array([0.0, 2.0]), cuda.float32x2(0, 2)])
def test_an_argument_has_its_declared_types_and_its_arrays_come_back(gravity):
    data = np.zeros(2)
    apply_settings[1, 1](Settings(data, 0.1, gravity, Colour.BLUE, lambda x: x + 1))
    assert data.tolist() == [float(np.float32(0.1) * 2) + 4, 5]


def test_a_warm_launch_runs_no_python():
    data = cuda.device_array(2)
    calls, launch = [], apply_settings[1, 1]
    arguments = [Settings(data, k / 4, cuda.float32x2(0, 4), Colour.RED, lambda x, k=k: x + k) for k in range(3)]
    launch(arguments[0])
    sys.setprofile(lambda frame, event, _: calls.append(frame.f_code.co_name) if event == "call" else None)
    launch(arguments[1])
    launch(arguments[2])
    sys.setprofile(None)
    assert calls == [] and data.copy_to_host().tolist() == [3, 6]


def test_a_graph_keeps_the_array_of_a_field_that_is_replaced():
    settings = Settings(cuda.device_array(2), 1.0, (0, 1), Colour.RED)
    device = core.Device()
    device.set_current()
    builder, alive = device.create_graph_builder().begin_building(), weakref.ref(settings.data)
    apply_settings[1, 1, builder](settings)
    graph, settings.data = builder.end_building().complete(), None
    gc.collect()
    stream = device.create_stream()
    graph.launch(stream)
    stream.sync()
    assert alive()[0] == 2


def test_a_global_instance_is_still_read_by_python(evaluate):
    @dataclass
    class Options:
        names: dict
        size: int

        @property
        def count(self):
            return len(sorted(self.names))

    options = Options({"a": 1, "b": 2}, 3)
    assert evaluate(lambda: (options.count, options.names["b"], cuda.local.array(options.size, np.int8).size)) == (
        2,
        2,
        3,
    )


def test_a_value_that_is_no_member_raises():
    @cuda.jit
    def kernel(out, n):
        out[0] = Colour(n).value

    with pytest.raises(ValueError, match="3 is not a valid Colour"):
        kernel[1, 1](np.zeros(1), 3)


@dataclass
class Node:
    value: float
    following: "Node | None" = None


@dataclass
class Loose:
    thing: object


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("v.x = 1.0", "make a changed copy with dataclasses.replace()"),
        ("c.total = 1.0", "read-only, as arguments and globals are"),
        ("Counter().calls = 0.5", "the field 'calls' is int64, and cannot hold a float64"),
        ("Counter().other = 1", "declare it in the class with its type"),
        ("Node(1.0)", "makes the class recursive"),
        ("cuda.local.array(2, Loose)", "the field 'thing' of Loose has the type object"),
        ("V()", "missing the argument 'x'"),
        ("replace(v, z=1)", "no parameter 'z'"),
        ("cuda.local.array(2, V)[0] = c", "cannot store Counter"),
        ("v[0]", "cannot be indexed"),
    ],
)
def test_what_a_kernel_cannot_hold_is_an_error_at_its_line(statement, message):
    scope = dict(globals())
    exec(f"def kernel(v, c):\n    {statement}", scope)
    with pytest.raises(errors.TypingError) as caught:
        cuda.jit(scope["kernel"])[1, 1](V(1.0), Counter())
    assert message in str(caught.value) and "line 2, in kernel" in str(caught.value)


def test_the_host_shows_the_line_of_a_bad_field():
    with pytest.raises(errors.TypingError, match="thing: object"):
        cuda.device_array(2, Loose)
    node = Node(1.0)
    node.following = node
    with pytest.raises(errors.TypingError, match="recursive"):
        apply_settings[1, 1](node)
    with pytest.raises(errors.TypingError, match="is float32, and cannot hold a complex128"):
        apply_settings[1, 1](Settings(None, 1j, (0, 0), Colour.RED))


@dataclass
class Count:
    n: int = 0

    def __add__(self, other):
        made = Count()
        made.n = self.n + other.n
        return made

    def itself(self):
        return self


@dataclass
class Holder:
    count: Count


@dataclass
class OwnHolder:
    count: Count

    def __init__(self, count):
        self.count = count


@pytest.mark.parametrize(
    "making",
    [
        "held = Holder(named)",
        "held = OwnHolder(named)",
        "held = Holder(named.itself())",
        "held = Holder(Count()); held.count = named",
        "first = Holder(Count()); named = first.count; held = replace(first)",
    ],
)
def test_a_field_never_copies_an_instance_that_python_would_share(making, refusal):
    names = dict(globals())
    exec(f"def f():\n named = Count()\n {making}\n held.count.n += 1\n return named.n", names)
    assert names["f"]() == 1
    assert "a field cannot share it" in refusal(names["f"])


def test_a_field_takes_an_instance_that_has_no_other_name(agrees):
    def function(n):
        named, once = Count(n), Count()
        once.n = 7
        first, second = Holder(copy.copy(named)), Holder(once)
        first.count = first.count + Count(2)
        first.count.n += 1
        second.count.n += 1
        return named.n, first.count.n, second.count.n

    agrees(function, 3)


def test_a_field_takes_any_instance_of_a_class_that_is_not_changed(agrees):
    def function(n):
        named = Count(n)
        return Holder(named).count.n, OwnHolder(named).count.n, named.n

    agrees(function, 3)
