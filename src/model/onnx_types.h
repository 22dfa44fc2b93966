/* ONNX Runtime's dtypes, shapes, inputs and outputs, in Tenon's terms. */
#ifndef TENON_MODEL_ONNX_TYPES_H
#define TENON_MODEL_ONNX_TYPES_H

#include "model/onnx_library.h"

#include <tenon/signature.h>

unsigned onnx_element_type(tn_dtype dtype);

/* The result points to `sizes`. */
tn_ints onnx_read_shape(tn_scope *s, const onnx_api *api, const OrtTensorTypeAndShapeInfo *info,
                        int64_t sizes[TN_MAX_RANK]);

/* The inputs or the outputs as a file declares them, in scratch memory. The count is 0 on failure. */
typedef struct {
    tn_signature_entry *entries; /* with a dtype of 0 unless Tenon can hold it */
    bool *shapeless;
    size_t count;
} onnx_ports;

onnx_ports onnx_read_ports(tn_scope *s, const onnx_api *api, const OrtSession *session, bool of_inputs);

#endif
