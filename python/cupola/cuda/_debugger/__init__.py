"""The prompt at which a kernel stops on the CPU device."""
