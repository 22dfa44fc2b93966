/* The type in which a long sum of V is carried. */
#ifndef TENON_CUDA_KERNELS_CARRIER_CUH
#define TENON_CUDA_KERNELS_CARRIER_CUH

template <typename V, bool WIDEN = true> struct carrier { typedef V type; };
template <> struct carrier<float, true> { typedef double type; };

#endif
