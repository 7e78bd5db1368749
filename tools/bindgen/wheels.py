"""Fetches the headers of each CUDA release from NVIDIA's wheels, into a folder outside the repository."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from cupola.bindings._tables import cufile_version, version_number, version_text

#: To follow a new CUDA release, add it here and run the generator. NVIDIA never published 12.7.
RELEASES = "11.8 12.0 12.1 12.2 12.3 12.4 12.5 12.6 12.8 12.9 13.0 13.1 13.2 13.3 13.4 13.5".split()

#: The release whose signatures the C++ library is written against.
BUILD_RELEASE = "13.0"

#: The libraries that only the bindings use. Their headers are fetched apart from the rest.
_OPTIONAL = ("nvfatbin", "cufile")


def _wheels(api: str, release: str) -> list[str]:
    major = int(release.split(".")[0])
    suffix = "" if major >= 13 else f"-cu{major}"
    if api in _OPTIONAL:
        version = version_text(cufile_version(version_number(release))) if api == "cufile" else release
        return [f"nvidia-{api}{suffix}=={version}.*", f"nvidia-cuda-runtime{suffix}=={release}.*"]
    names = ["cuda-runtime", "cuda-nvrtc", "nvml-dev", "cuda-profiler-api"] + ["nvjitlink"] * (major >= 12)
    names += ["nvvm", "cuda-crt"] if major >= 13 else ["cuda-nvcc"]
    return [f"nvidia-{name}{suffix}=={release}.*" for name in names]


def headers(api: str, release: str, cache: Path) -> Path:
    """The folder with the API's headers in `release`, downloaded if `cache` lacks it."""
    folder = cache / (f"{release}-{api}" if api in _OPTIONAL else release)
    if folder.is_dir():
        return folder
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        wanted = _wheels(api, release)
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
