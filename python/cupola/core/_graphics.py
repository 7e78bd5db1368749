"""Sharing OpenGL's buffers and images with kernels."""

from cupola._interop import GraphicsResource

__all__ = ["GraphicsResource"]
