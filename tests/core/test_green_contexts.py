import gc
import threading

import numpy as np
import pytest
from cupola import core

WHERE = 'unsigned id; asm volatile("mov.u32 %0, %%smid;" : "=r"(id)); p[blockIdx.x] = id;'


@pytest.fixture
def whole(device):
    return device.resources.sm


@pytest.fixture
def green(device, whole):
    (group,), _ = whole.split(core.SMResourceOptions(count=whole.min_partition_size))
    return device.create_context(core.ContextOptions(resources=[group]))


def test_split(device, whole):
    assert whole.sm_count == device.properties.multiprocessor_count
    least = whole.min_partition_size
    groups, remainder = whole.split(core.SMResourceOptions(count=(least, least)))
    assert len(groups) == 2 and all(group.sm_count >= least for group in groups)
    assert sum(each.sm_count for each in (*groups, remainder)) == whole.sm_count


def test_groups_of_different_sizes(device, whole):
    least = whole.min_partition_size
    groups, _ = whole.split(core.SMResourceOptions(count=(least, 2 * least, None)))
    assert [group.sm_count for group in groups[:2]] == [least, 2 * least] and groups[2].sm_count > 0
    assert device.create_context({"resources": [groups[1]]}).resources.sm.sm_count == 2 * least


def test_work_stays_on_its_multiprocessors(device, green, kernel, pinned):
    out, values = pinned(np.full(512, -1, np.int32))
    stream = green.create_stream()
    assert green.is_green and stream.context == green != device.context
    count = stream.resources.sm.sm_count
    green.close()
    gc.collect()
    core.launch(stream, core.LaunchConfig(grid=512, block=1), kernel("int* p", WHERE), out)
    stream.record().sync()
    assert values.min() >= 0 and len(set(values)) <= count < device.properties.multiprocessor_count


def test_making_it_current(device, green):
    primary = device.set_current(green)
    try:
        assert device.context == green and device.create_stream().context.is_green
        with pytest.raises(RuntimeError, match="current"):
            green.close()
    finally:
        assert device.set_current(primary) == green


def test_a_thread_keeps_its_context_until_it_ends(device, whole):
    seen = []

    def work():
        (group,), _ = whole.split({"count": whole.min_partition_size})
        device.set_current(device.create_context({"resources": [group]}))
        gc.collect()
        seen.append(device.create_stream().resources.sm.sm_count == group.sm_count)

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert seen == [True] and not device.context.is_green


def test_refusals(device, whole):
    with pytest.raises(ValueError, match="cannot be cut"):
        whole.split(core.SMResourceOptions(count=(whole.sm_count, whole.sm_count)))
    with pytest.raises(ValueError, match="length"):
        whole.split(core.SMResourceOptions(count=(2, 2), backfill=(True,)))
    groups, _ = whole.split(core.SMResourceOptions(), dry_run=True)
    with pytest.raises(ValueError, match="dry-run"):
        device.create_context({"resources": groups})
    with pytest.raises(ValueError, match="resources"):
        device.create_context()


def test_workqueue(device):
    try:
        queues = device.resources.workqueue
    except core.CUDAError as error:
        assert "need CUDA 13.1" in str(error)  # noqa: PT017
        return
    queues.configure(core.WorkqueueResourceOptions(sharing_scope="green_ctx_balanced", concurrency_limit=2))
    assert (queues.sharing_scope, queues.concurrency_limit, queues.device) == ("green_ctx_balanced", 2, device)
