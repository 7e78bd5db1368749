"""Lists the machine's GPUs through NVML, without starting CUDA."""

import contextlib

from cupola.core import system


def main() -> None:
    try:
        devices = list(system.Device.get_all_devices())
    except (system.LibraryNotFoundError, system.DriverNotLoadedError) as error:
        print(error)
        return
    print("CUDA", ".".join(map(str, system.get_user_mode_driver_version())))
    for device in devices:
        memory, clock = device.memory_info, device.get_clock("sm")
        print(f"{device.index}: {device.name} at {device.pci_bus_id}")
        print(f"   {memory.used >> 20} of {memory.total >> 20} MiB used")
        with contextlib.suppress(system.NotSupportedError):  # The CPU device has no sensors.
            print(f"   {device.temperature.get_sensor()} °C")
            print(f"   {clock.get_current_mhz()} of {clock.get_max_mhz()} MHz", *device.current_clock_event_reasons)


if __name__ == "__main__":
    main()
