/* The few types of the EGL extensions that the CUDA headers mention. */
#pragma once
typedef void* EGLImageKHR;
typedef void* EGLStreamKHR;
typedef void* EGLSyncKHR;
