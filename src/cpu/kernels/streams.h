/* A core reads memory about a quarter faster from several places at once than from one. */
#ifndef TENON_CPU_KERNELS_STREAMS_H
#define TENON_CPU_KERNELS_STREAMS_H

enum { STREAMS = 4, STREAM_AHEAD_BYTES = 512 };

#endif
