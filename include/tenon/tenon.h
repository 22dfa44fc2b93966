/*
 * Tenon: dense and sparse tensors, batches and gradients for C. This header includes all the others. What
 * follows holds for every function, unless its own comment says otherwise.
 *
 * Ownership. Arguments are borrowed for the call, and may come from any scope. A handle that is returned
 * belongs to the scope that was given, and keeps alive whatever it needs.
 *
 * Errors. A call that fails stores the reason in its scope, and returns NULL, zero, false or the status. In a
 * scope that has failed, a call does nothing and returns the same. A NULL argument is TN_ERR_ARGUMENT, except
 * for options. Any call may fail with TN_ERR_MEMORY. A function that takes no scope cannot fail.
 *
 * Operands. A tensor may have any dtype and layout. Those of one call are on one device, where the result is
 * too; a call without tensor operands creates its result on the scope's device. A negative axis counts from
 * the end, and one out of range is TN_ERR_SHAPE. A result has memory of its own unless it is called a view,
 * or is sparse.
 *
 * Gradients. A tensor is "recorded" if it is part of an autograd graph: a variable, or a float result that is
 * computed from a recorded tensor. tn_grad can differentiate through it. Integers and bool are never
 * recorded.
 *
 * Arguments come in one order: the scope; a generator; the dtype and shape of what is made, or the operands;
 * settings; and the options.
 */
#ifndef TENON_H
#define TENON_H

#include <tenon/arrange.h>
#include <tenon/attention.h>
#include <tenon/axis.h>
#include <tenon/batch.h>
#include <tenon/boxes.h>
#include <tenon/chat.h>
#include <tenon/complex.h>
#include <tenon/convolution.h>
#include <tenon/core.h>
#include <tenon/coreml.h>
#include <tenon/create.h>
#include <tenon/dataset.h>
#include <tenon/dlpack.h>
#include <tenon/dtype.h>
#include <tenon/elementwise.h>
#include <tenon/encoding.h>
#include <tenon/expr.h>
#include <tenon/fft.h>
#include <tenon/grad.h>
#include <tenon/image.h>
#include <tenon/index.h>
#include <tenon/io.h>
#include <tenon/language.h>
#include <tenon/layers.h>
#include <tenon/linalg.h>
#include <tenon/list.h>
#include <tenon/losses.h>
#include <tenon/model.h>
#include <tenon/neighbors.h>
#include <tenon/pooling.h>
#include <tenon/print.h>
#include <tenon/products.h>
#include <tenon/random.h>
#include <tenon/reduce.h>
#include <tenon/resize.h>
#include <tenon/sample.h>
#include <tenon/scope.h>
#include <tenon/signature.h>
#include <tenon/sort.h>
#include <tenon/sparse.h>
#include <tenon/system.h>
#include <tenon/tensor.h>
#include <tenon/tokenizer.h>
#include <tenon/train.h>
#include <tenon/view.h>

#endif
