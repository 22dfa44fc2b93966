/*
 * Discrete Fourier transforms, of any length up to 2^32 in time n log n. They work in f64 for f64 and c128,
 * and otherwise in f32. A tensor on a GPU is copied to the host, transformed there, and copied back.
 */
#ifndef TENON_FFT_H
#define TENON_FFT_H

#include <tenon/tensor.h>

/**
 * The kind of transform. If the signal or its spectrum is real, the other is conjugate-symmetric, and is
 * stored one-sided: only elements 0 to n / 2 along the last of the axes.
 */
typedef enum tn_fft_signal {
    TN_FFT_COMPLEX = 0,  /**< NumPy's fft and ifft. */
    TN_FFT_REAL = 1,     /**< NumPy's rfft and irfft. */
    TN_FFT_HERMITIAN = 2 /**< NumPy's hfft and ihfft: the spectrum is real. */
} tn_fft_signal;

/** Which direction divides by the length n. */
typedef enum tn_fft_norm {
    TN_FFT_BACKWARD = 0, /**< tn_ifft. */
    TN_FFT_ORTHO = 1,    /**< Both, by the square root of n. */
    TN_FFT_FORWARD = 2   /**< tn_fft. */
} tn_fft_norm;

/** For tn_fft and tn_ifft. With the same options, one undoes the other. */
typedef struct tn_fft_options {
    size_t size;
    /**
     * The length n along each axis, to which the input is cut or padded with zeros. By default, or for -1, it
     * is the input's size m, or 2 (m - 1) where the input is one-sided. So an odd real result needs its
     * length.
     */
    tn_ints lengths;
    tn_fft_signal signal;
    tn_fft_norm norm;
} tn_fft_options;

/**
 * Along each of `axes`, or all with TN_ALL_AXES, element k is the sum of x[j] exp(-2 pi i j k / n); for
 * tn_ifft the sign is +. The result is complex unless `signal` says otherwise. A complex `x` where `signal`
 * calls for a real one is TN_ERR_DTYPE. Imaginary parts that the symmetry of a one-sided input rules out are
 * ignored.
 */
TN_API tn_tensor *tn_fft(tn_scope *s, tn_tensor *x, tn_ints axes, const tn_fft_options *options);
TN_API tn_tensor *tn_ifft(tn_scope *s, tn_tensor *x, tn_ints axes, const tn_fft_options *options);

/**
 * The frequency of each element of the spectrum of `length` samples that are `spacing` apart, in cycles per
 * unit of that, as a float `dtype`: 0 and the positive ones, and then, unless `signal` is TN_FFT_REAL, the
 * negative ones.
 */
TN_API tn_tensor *tn_fftfreq(tn_scope *s, tn_dtype dtype, int64_t length, double spacing,
                             tn_fft_signal signal);

/** Rolls each of `axes`, or all with TN_ALL_AXES, so that frequency 0 is in the middle; and back again. */
TN_API tn_tensor *tn_fftshift(tn_scope *s, tn_tensor *x, tn_ints axes);
TN_API tn_tensor *tn_ifftshift(tn_scope *s, tn_tensor *x, tn_ints axes);

/** How each end of a signal is padded, by half a frame, so that frame t is centred on sample t * hop. */
typedef enum tn_stft_padding {
    TN_STFT_REFLECT = 0, /**< As TN_PAD_REFLECT. */
    TN_STFT_EDGE = 1,    /**< As TN_PAD_EDGE. */
    TN_STFT_WRAP = 2,    /**< As TN_PAD_WRAP. */
    TN_STFT_ZEROS = 3,   /**< Zeros. */
    TN_STFT_UNPADDED = 4 /**< Nothing: frame t starts at that sample. */
} tn_stft_padding;

/** For tn_stft and tn_istft. With the same options, the second undoes the first. */
typedef struct tn_stft_options {
    size_t size;
    /**
     * A real vector that multiplies each frame; by default ones. A shorter one is centred and zero-padded.
     */
    tn_tensor *window;
    int64_t hop;    /**< The distance between frames. By default a quarter of a frame, and at least 1. */
    int64_t length; /**< tn_istft cuts its result to this, or pads it with zeros. tn_stft ignores it. */
    tn_stft_padding padding;
    bool two_sided;  /**< All of each spectrum, as a complex signal needs; otherwise its first half. */
    bool normalized; /**< The spectra are divided by the square root of `frame_length`. */
    uint8_t reserved[2];
} tn_stft_options;

/**
 * The short-time Fourier transform of `x`, [..., samples], in frames of `frame_length` samples: complex [...,
 * bins, frames]. Samples after the last whole frame are left out. The window is promoted with `x`.
 */
TN_API tn_tensor *tn_stft(tn_scope *s, tn_tensor *x, int64_t frame_length, const tn_stft_options *options);

/**
 * The signal whose windowed frames come closest to those of `spectra`, by least squares. It is complex if
 * `two_sided`. A sample where the squares of the windows add up to less than 1e-11 is TN_ERR_ARGUMENT.
 */
TN_API tn_tensor *tn_istft(tn_scope *s, tn_tensor *spectra, int64_t frame_length,
                           const tn_stft_options *options);

#endif
