"""What `kernel.report()` gives."""

from __future__ import annotations

from typing import Any, NamedTuple


class Report(NamedTuple):
    """What a kernel uses of the device. Printing it gives a table."""

    name: str
    signature: tuple[Any, ...]
    registers: int
    spill_store_bytes: int
    spill_load_bytes: int
    local_bytes: int
    shared_bytes: int
    max_threads_per_block: int
    block: int
    blocks_per_multiprocessor: int
    occupancy: float
    widenings: list[tuple[str, int, str]]
    remapped: bool = False  # A report that 0.1.0 has pickled lacks these two.
    tuning: tuple[str, ...] = ()

    def __str__(self) -> str:
        rows = {
            "registers per thread": self.registers,
            "spills": f"{self.spill_store_bytes} bytes stored, {self.spill_load_bytes} loaded",
            "local memory": f"{self.local_bytes} bytes per thread",
            "static shared memory": f"{self.shared_bytes} bytes per block",
            "largest block": f"{self.max_threads_per_block} threads",
            "occupancy": f"{self.occupancy:.0%} with blocks of {self.block} threads",
            "float32 widened": f"on {len(self.widenings)} line{'s' * (len(self.widenings) != 1)}",
        }
        lines = [f"{self.name}({', '.join(map(str, self.signature))})"]
        lines += [f"  {label:22}{value}" for label, value in rows.items()]
        lines += [f"    {file}:{line}: {text}" for file, line, text in self.widenings]
        lines += [f"  {'remapped':22}{'yes' if self.remapped else 'no'}", *(f"    {line}" for line in self.tuning)]
        return "\n".join(lines)
