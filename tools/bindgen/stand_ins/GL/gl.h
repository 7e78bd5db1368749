/* The few types of OpenGL that the CUDA headers mention. */
#pragma once
typedef unsigned int GLenum;
typedef unsigned int GLuint;
