"""The APIs that cuda.bindings offers under this name since 13.4."""
