/* Tenon: dense and sparse tensors, batches and gradients for C. This header includes all the others. */
#ifndef TENON_H
#define TENON_H

#include <tenon/arrange.h>
#include <tenon/axis.h>
#include <tenon/batch.h>
#include <tenon/core.h>
#include <tenon/coreml.h>
#include <tenon/create.h>
#include <tenon/dataset.h>
#include <tenon/dlpack.h>
#include <tenon/dtype.h>
#include <tenon/elementwise.h>
#include <tenon/expr.h>
#include <tenon/grad.h>
#include <tenon/image.h>
#include <tenon/index.h>
#include <tenon/io.h>
#include <tenon/layers.h>
#include <tenon/list.h>
#include <tenon/model.h>
#include <tenon/print.h>
#include <tenon/products.h>
#include <tenon/random.h>
#include <tenon/reduce.h>
#include <tenon/scope.h>
#include <tenon/signature.h>
#include <tenon/sort.h>
#include <tenon/sparse.h>
#include <tenon/system.h>
#include <tenon/tensor.h>
#include <tenon/train.h>
#include <tenon/view.h>

#endif
