/* The few types of VDPAU that the CUDA headers mention. */
#pragma once
typedef unsigned int VdpDevice;
typedef unsigned int VdpOutputSurface;
typedef unsigned int VdpVideoSurface;
typedef struct VdpGetProcAddress VdpGetProcAddress;
