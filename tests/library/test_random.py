import numpy as np
import pytest
from cupola import cuda
from cupola.cuda import random

# What Numba gives for seed 1 from subsequence 2, and then from the second of those states, in this order.
STATES = [
    (809817624983272012, 15258973161149853818),
    (4287641842676342503, 12987378992932203451),
    (1720621703753190264, 9457973938255393670),
]
DRAWS = {
    random.xoroshiro128p_uniform_float32: [0.9364807605743408, 0.9279626607894897, 0.8188914060592651],
    random.xoroshiro128p_uniform_float64: [0.7850096163316844, 0.2591406815742012, 0.2916100559833531],
    random.xoroshiro128p_normal_float32: [-0.37114325165748596, 1.0069936513900757, -0.6012676358222961],
    random.xoroshiro128p_normal_float64: [0.4288072230731794, -0.24113857443213413, -0.2391173033193213],
}


def draw_on_device(draw, states):
    @cuda.jit
    def fill(states, out):
        for i in range(out.size):
            out[i] = draw(states, 1)

    out = cuda.device_array(3)
    fill.forall(1, tpb=1)(states, out)
    return out.copy_to_host()


@pytest.mark.parametrize("on_host", [False, True])
def test_sequences_are_numbas(on_host):
    states = random.create_xoroshiro128p_states(3, seed=1, subsequence_start=2)
    assert states.copy_to_host().tolist() == STATES
    states = states.copy_to_host() if on_host else states
    for draw, expected in DRAWS.items():
        drawn = [draw(states, 1) for _ in expected] if on_host else draw_on_device(draw, states)
        np.testing.assert_allclose(drawn, expected, rtol=0 if "uniform" in draw.__name__ else 1e-6)


def test_states_are_one_jump_apart():
    @cuda.jit
    def jump(states):
        random.xoroshiro128p_jump(states, cuda.grid(1))

    states = cuda.device_array(1000, random.xoroshiro128p_dtype)
    random.init_xoroshiro128p_states(states, seed=-5, subsequence_start=2**40 - 3)
    before = states.copy_to_host()
    jump[10, 100](states)
    np.testing.assert_array_equal(states.copy_to_host()[:-1], before[1:])
    assert random.create_xoroshiro128p_states(1, -5, 2**40).copy_to_host()[0] == before[3]


def test_bad_arguments():
    with pytest.raises(TypeError, match="xoroshiro128p_dtype"):
        random.init_xoroshiro128p_states(cuda.device_array(4), seed=1)
    with pytest.raises(ValueError, match="subsequence_start"):
        random.create_xoroshiro128p_states(4, seed=1, subsequence_start=-1)


def test_a_uniform_float32_is_never_one():
    states = np.array([(2**64 - 2, 1)], random.xoroshiro128p_dtype)
    assert random.xoroshiro128p_uniform_float32(states, 0) == np.nextafter(np.float32(1), np.float32(0))
