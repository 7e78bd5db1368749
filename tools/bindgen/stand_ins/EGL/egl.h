/* The few types of EGL that the CUDA headers mention. */
#pragma once
typedef int EGLint;
