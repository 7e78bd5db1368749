"""Fetches the headers of each CUDA release from NVIDIA's wheels, into a folder outside the repository."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

#: To follow a new CUDA release, add it here and run the generator. NVIDIA never published 12.7.
RELEASES = "11.8 12.0 12.1 12.2 12.3 12.4 12.5 12.6 12.8 12.9 13.0 13.1 13.2 13.3 13.4 13.5".split()

#: The release whose signatures the C++ library is written against.
BUILD_RELEASE = "13.0"


def _wheels(release: str) -> list[str]:
    major = int(release.split(".")[0])
    names = ["cuda-runtime", "cuda-nvrtc", "nvml-dev"] + (["nvjitlink"] if major >= 12 else [])
    if major >= 13:
        return [f"nvidia-{name}" for name in [*names, "nvvm", "cuda-crt", "cuda-profiler-api"]]
    return [f"nvidia-{name}-cu{major}" for name in [*names, "cuda-nvcc", "cuda-profiler-api"]]


def headers(release: str, cache: Path) -> Path:
    """The folder with the headers of `release`, downloaded if `cache` lacks it."""
    folder = cache / release
    if folder.is_dir():
        return folder
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        wanted = [f"{name}=={release}.*" for name in _wheels(release)]
        subprocess.run([sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", scratch, *wanted], check=True)
        unpacked = Path(scratch, "include")
        for wheel in Path(scratch).glob("*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                for member in archive.namelist():
                    _, found, name = member.partition("/include/")
                    if found and name.endswith((".h", ".hpp")) and ".." not in name:
                        (unpacked / name).parent.mkdir(parents=True, exist_ok=True)
                        (unpacked / name).write_bytes(archive.read(member))
        unpacked.rename(folder)
    return folder
