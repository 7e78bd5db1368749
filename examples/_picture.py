"""Saves the examples' pictures."""

import struct
import zlib
from pathlib import Path

import numpy as np


def save_png(path: str, colours: np.ndarray) -> None:
    """Writes rows of linear red, green and blue from 0 to 1."""
    pixels = (255 * np.clip(colours, 0, 1) ** (1 / 2.2)).round().astype(np.uint8)
    rows = b"".join(b"\0" + row.tobytes() for row in pixels)
    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8, 2, 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    print("wrote", path)
