"""Runs launches in another process, since ending a process is the only way to stop a kernel."""

from __future__ import annotations

import io
import pickle
import subprocess
import sys
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle

from cupola import _cuda, cuda
from cupola.tile._kernel import launch

_SERVE = "import sys; sys.path[:] = sys.argv[2:]; from cupola.tile.tune._trials import serve; serve(int(sys.argv[1]))"


class _Pickler(cloudpickle.Pickler):
    """Makes every array one of ours on the device."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type) or not (hasattr(type(obj), "__dlpack__") and _cuda.is_on_device(obj)):
            return super().reducer_override(obj)
        return cuda.as_cuda_array(obj).__reduce__()


class Trials:
    """The other process is started when it is first needed, and again after it has been stopped."""

    def __init__(self, seconds: float) -> None:
        if not seconds > 0:
            raise ValueError(f"single_run_timeout_sec must be positive, not {seconds}")
        self._seconds = seconds
        self._worker: tuple[subprocess.Popen[bytes], Connection] | None = None

    def run(self, kernel: Any, grid: Any, args: Any) -> None:
        """Raises what the launch does, or TimeoutError. Compiling does not count."""
        data = io.BytesIO()
        _Pickler(data).dump((kernel, grid, args))
        if self._worker is None:
            ours, theirs = Pipe()
            with theirs:
                command = [sys.executable, "-c", _SERVE, str(theirs.fileno()), *sys.path]
                self._worker = subprocess.Popen(command, pass_fds=[theirs.fileno()]), ours
            ours.send(cuda.get_current_device().id)
        pipe = self._worker[1]
        try:
            pipe.send_bytes(data.getvalue())
            for seconds in None, self._seconds:
                if not pipe.poll(seconds):
                    raise TimeoutError(f"the kernel ran for more than {seconds} seconds")
                if (error := pipe.recv()) is not None:
                    raise error
        except BaseException:
            self.close()  # A fault has ruined its context.
            raise

    def close(self) -> None:
        if self._worker is not None:
            (process, pipe), self._worker = self._worker, None
            process.kill()
            process.wait()
            pipe.close()


def serve(descriptor: int) -> None:
    """Answers each launch twice, with None or an exception: when it is about to begin, and when it has ended."""
    pipe = Connection(descriptor)
    cuda.select_device(pipe.recv())
    while True:
        data = pipe.recv_bytes()
        try:
            kernel, grid, args = pickle.loads(data)
            kernel._for_tiles(grid, 0)._load(*args)
            pipe.send(None)
            launch(0, grid, kernel, args)
            cuda.synchronize()
            pipe.send(None)
        except Exception as error:
            pipe.send(error)
