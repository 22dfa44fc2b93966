/* Broadcast, all-reduce and all-gather. A list travels as one host buffer, with a stretch for each dtype. */
#include "agreement.h"

#include <limits.h>
#include <math.h>
#include <string.h>

enum { MOST_DTYPES = 32, ALIGNMENT = 16, WORD = 8 };
static const size_t LARGEST_BUFFER = (size_t)1 << 62; /* broadcast views can add up to more */

/* Where a list's entries lie in a buffer. */
typedef struct {
    size_t *offsets;
    size_t starts[MOST_DTYPES], ends[MOST_DTYPES];
    size_t bytes;
} packing;

/* `counts` has each entry's elements, or is NULL for the list's own. */
static packing plan(mpi_call *call, tn_list *list, const int64_t *counts) {
    size_t entries = tn_list_count(list);
    packing p = {mpi_memory(call, entries, sizeof(size_t)), {0}, {0}, 0};
    size_t room = LARGEST_BUFFER;
    for (size_t i = 0; i < entries && !tn_error(call->s); i++) {
        tn_tensor *t = tn_list_at(call->s, list, i);
        size_t bytes = (size_t)(counts ? counts[i] : tn_count(t)) * tn_dtype_size(tn_dtype_of(t));
        if (bytes > room) tn_fail(call->s, TN_ERR_LIMIT, "%s: the list is past 2^62 bytes", call->name);
        room -= bytes;
        p.offsets[i] = p.ends[tn_dtype_of(t)];
        p.ends[tn_dtype_of(t)] += bytes;
    }
    for (tn_dtype dtype = 1; tn_dtype_size(dtype); dtype++) {
        p.starts[dtype] = p.bytes;
        p.ends[dtype] += p.bytes;
        p.bytes = (p.ends[dtype] + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    }
    for (size_t i = 0; i < entries && p.offsets; i++)
        p.offsets[i] += p.starts[tn_dtype_of(tn_list_at(call->s, list, i))];
    return p;
}

static void pack(mpi_call *call, tn_list *list, const packing *p, char *buffer) {
    for (size_t i = 0; i < tn_list_count(list) && !tn_error(call->s); i++) {
        tn_tensor *t = tn_list_at(call->s, list, i);
        tn_read_bytes(call->s, t, buffer + p->offsets[i], tn_bytes(t));
    }
}

/* A view of elements in a buffer, of the dtype of `like`. */
static tn_tensor *view(tn_scope *s, const char *at, const tn_tensor *like, tn_ints shape) {
    size_t bytes = (size_t)tn_shape_count(s, shape) * tn_dtype_size(tn_dtype_of(like));
    return tn_borrow(s, tn_dtype_of(like), shape, at, bytes);
}

static tn_list *unpack(mpi_call *call, tn_list *like, const packing *p, const char *buffer) {
    tn_scope *s = call->s;
    tn_list *list = tn_list_new(s);
    for (size_t i = 0; i < tn_list_count(like) && !tn_error(s); i++) {
        tn_tensor *own = tn_list_at(s, like, i), *t = view(s, buffer + p->offsets[i], own, tn_shape(own));
        tn_list_append(s, list, tn_list_name(like, i),
                       tn_device_of(own) == TN_CPU ? tn_copy(s, t) : tn_to_device(s, t, tn_device_of(own)));
    }
    return list;
}

static int part_of(size_t left) {
    return left < LONGEST_MESSAGE ? (int)left : LONGEST_MESSAGE;
}

tn_list *tn_mpi_broadcast(tn_scope *s, tn_list *list, int root, MPI_Comm communicator) {
    mpi_call call;
    if (!mpi_begin(&call, s, "mpi_broadcast", communicator)) return NULL;
    if (root < 0 || root >= call.size)
        tn_fail(s, TN_ERR_ARGUMENT, "mpi_broadcast: there is no rank %d among %d", root, call.size);
    const char *terms = mpi_terms(&call, tn_list_signature(s, list), "root", root);
    packing p = plan(&call, list, NULL);
    char *buffer = mpi_memory(&call, p.bytes, 1);
    if (call.rank == root) pack(&call, list, &p, buffer);
    if (!mpi_agree(&call, terms)) return mpi_end(&call, NULL);
    for (size_t done = 0; done < p.bytes; done += LONGEST_MESSAGE)
        mpi_check(&call, MPI_Bcast(buffer + done, part_of(p.bytes - done), MPI_BYTE, root, communicator));
    return mpi_end(&call, unpack(&call, list, &p, buffer));
}

static bool is_float(tn_dtype dtype) {
    return tn_dtype_kind(dtype) == TN_KIND_FLOAT;
}

/* The dtype in which an entry is added up. */
static tn_dtype carried(tn_dtype dtype, tn_mpi_reduction reduction) {
    if (tn_dtype_kind(dtype) == TN_KIND_COMPLEX) return dtype;
    if (is_float(dtype)) return dtype == TN_F64 ? TN_F64 : TN_F32;
    if (reduction == TN_MPI_MEAN) return TN_F64;
    return tn_dtype_kind(dtype) == TN_KIND_UNSIGNED ? TN_U64 : TN_I64;
}

/* Complex numbers are added and scaled as their parts. */
static tn_dtype part_dtype(tn_dtype dtype) {
    return dtype == TN_C64 ? TN_F32 : dtype == TN_C128 ? TN_F64 : dtype;
}

static void add_up(mpi_call *call, const packing *p, char *buffer) {
    for (tn_dtype dtype = 1; tn_dtype_size(dtype); dtype++) {
        /* Signed integers too are added as unsigned, which wrap. */
        tn_dtype part = part_dtype(dtype);
        MPI_Datatype type = part == TN_F32 ? MPI_FLOAT : part == TN_F64 ? MPI_DOUBLE : MPI_UINT64_T;
        for (size_t at = p->starts[dtype]; at < p->ends[dtype]; at += LONGEST_MESSAGE) {
            int count = part_of(p->ends[dtype] - at) / (int)tn_dtype_size(part);
            mpi_check(call,
                      MPI_Allreduce(MPI_IN_PLACE, buffer + at, count, type, MPI_SUM, call->communicator));
        }
    }
}

/* By plain loops, since nothing may fail on one rank alone between the agreement and the sum. */
static void scale(const packing *p, char *buffer, double factor) {
    for (tn_dtype dtype = 1; tn_dtype_size(dtype); dtype++) {
        void *start = buffer + p->starts[dtype], *end = buffer + p->ends[dtype];
        if (part_dtype(dtype) == TN_F32)
            for (float *x = start; x != end; x++)
                *x = (float)(*x * factor);
        else
            for (double *x = start; x != end; x++)
                *x *= factor;
    }
}

/* This rank's part of the ranks' total weight. */
static double share_of(mpi_call *call, double weight) {
    double total = weight;
    mpi_check(call, MPI_Allreduce(&weight, &total, 1, MPI_DOUBLE, MPI_SUM, call->communicator));
    if (total > 0 && isfinite(total)) return weight / total;
    tn_fail(call->s, TN_ERR_ARGUMENT, "%s: the ranks' weights add up to %g", call->name, total);
    return 0;
}

/* `weight` is NULL where all ranks count the same. */
static tn_list *reduce(mpi_call *call, tn_list *list, tn_mpi_reduction reduction, const double *weight) {
    tn_scope *s = call->s;
    const char *terms = mpi_terms(call, tn_list_signature(s, list), "reduction", (int)reduction);
    tn_list *wide = tn_list_new(s), *results = tn_list_new(s);
    for (size_t i = 0; i < tn_list_count(list); i++) {
        tn_tensor *t = tn_list_at(s, list, i);
        tn_list_append(s, wide, NULL, tn_astype(s, t, carried(tn_dtype_of(t), reduction)));
    }
    packing p = plan(call, wide, NULL);
    char *buffer = mpi_memory(call, p.bytes, 1);
    if (!weight || *weight > 0) pack(call, wide, &p, buffer);
    if (!mpi_agree(call, terms)) return NULL;
    if (weight) scale(&p, buffer, share_of(call, *weight));
    add_up(call, &p, buffer);

    tn_list *sums = unpack(call, wide, &p, buffer);
    for (size_t i = 0; i < tn_list_count(list); i++) {
        tn_tensor *t = tn_list_at(s, sums, i);
        tn_dtype own = tn_dtype_of(tn_list_at(s, list, i));
        if (reduction == TN_MPI_MEAN && !weight) t = tn_divide(s, t, tn_int(s, call->size));
        if (is_float(tn_dtype_of(t))) t = tn_astype(s, t, is_float(own) ? own : TN_F32);
        tn_list_append(s, results, tn_list_name(list, i), t);
    }
    return results;
}

tn_list *tn_mpi_all_reduce(tn_scope *s, tn_list *list, tn_mpi_reduction reduction, MPI_Comm communicator) {
    mpi_call call;
    if (!mpi_begin(&call, s, "mpi_all_reduce", communicator)) return NULL;
    if (reduction != TN_MPI_SUM && reduction != TN_MPI_MEAN)
        tn_fail(s, TN_ERR_ARGUMENT, "mpi_all_reduce: %d is neither TN_MPI_SUM nor TN_MPI_MEAN",
                (int)reduction);
    mpi_require_samples(&call, list, reduction);
    return mpi_end(&call, reduce(&call, list, reduction, NULL));
}

tn_list *tn_mpi_weighted_mean(tn_scope *s, tn_list *list, double weight, MPI_Comm communicator) {
    mpi_call call;
    if (!mpi_begin(&call, s, "mpi_weighted_mean", communicator)) return NULL;
    if (weight < 0 || !isfinite(weight))
        tn_fail(s, TN_ERR_ARGUMENT,
                "mpi_weighted_mean: the weight must be finite and not negative, and is %g", weight);
    mpi_stop_awaiting_weight();
    return mpi_end(&call, reduce(&call, list, TN_MPI_MEAN, &weight));
}

/* The list with each scalar as a vector, and in `outline` the same with no rows, which is what must agree. */
static tn_list *as_rows(tn_scope *s, tn_list *list, tn_list *outline) {
    tn_list *rows = tn_list_signature(s, list) ? tn_list_new(s) : NULL;
    for (size_t i = 0; i < tn_list_count(list); i++) {
        tn_tensor *t = tn_list_at(s, list, i);
        if (tn_rank(t) == 0) t = tn_reshape(s, t, TN_SHAPE(1));
        tn_list_append(s, rows, tn_list_name(list, i), t);
        tn_list_append(s, outline, tn_list_name(list, i), tn_slice(s, t, 0, 0, 0, 1));
    }
    return rows;
}

/* What each rank gives to a gather. */
typedef struct {
    int64_t *rows; /* [ranks, entries] */
    packing *packings;
    int *words, *displacements;
    char *buffer;
} shares;

static void plan_shares(mpi_call *call, tn_list *list, shares *all) {
    size_t entries = tn_list_count(list), total = 0;
    int64_t *counts = mpi_memory(call, entries, sizeof *counts);
    for (int rank = 0; rank < call->size && counts && !tn_error(call->s); rank++) {
        for (size_t i = 0; i < entries; i++) {
            tn_ints shape = tn_shape(tn_list_at(call->s, list, i));
            if (shape.count)
                counts[i] = all->rows[rank * entries + i] *
                            tn_shape_count(call->s, (tn_ints){shape.values + 1, shape.count - 1});
        }
        all->packings[rank] = plan(call, list, counts);
        /* Counted in aligned words, so that MPI's int reaches further. */
        all->words[rank] = (int)(all->packings[rank].bytes / WORD);
        all->displacements[rank] = (int)(total / WORD);
        total += all->packings[rank].bytes;
        if (total / WORD > INT_MAX)
            tn_fail(call->s, TN_ERR_LIMIT, "mpi_all_gather: the result is past the limit of 16 GiB");
    }
    all->buffer = tn_error(call->s) ? NULL : mpi_memory(call, total, 1);
}

static tn_list *join_shares(mpi_call *call, tn_list *list, const shares *all) {
    tn_scope *s = call->s;
    size_t entries = tn_list_count(list);
    tn_list *joined = tn_list_new(s);
    tn_tensor **parts = mpi_memory(call, (size_t)call->size, sizeof(tn_tensor *));
    for (size_t i = 0; i < entries && parts; i++) {
        tn_tensor *own = tn_list_at(s, list, i);
        if (!own) break;
        int64_t sizes[TN_MAX_RANK];
        memcpy(sizes, tn_shape(own).values, (size_t)tn_rank(own) * sizeof *sizes);
        for (int rank = 0; rank < call->size; rank++) {
            sizes[0] = all->rows[rank * entries + i];
            const char *at =
                all->buffer + (size_t)all->displacements[rank] * WORD + all->packings[rank].offsets[i];
            parts[rank] = view(s, at, own, (tn_ints){sizes, (size_t)tn_rank(own)});
        }
        tn_tensor *whole = tn_concat(s, (tn_tensors){parts, (size_t)call->size}, 0);
        tn_list_append(s, joined, tn_list_name(list, i), tn_to_device(s, whole, tn_device_of(own)));
    }
    return joined;
}

tn_list *tn_mpi_all_gather(tn_scope *s, tn_list *list, MPI_Comm communicator) {
    mpi_call call;
    if (!mpi_begin(&call, s, "mpi_all_gather", communicator)) return NULL;
    tn_list *outline = tn_list_new(s);
    list = as_rows(s, list, outline);
    size_t entries = tn_list_count(list), ranks = (size_t)call.size;
    shares all = {mpi_memory(&call, ranks * entries, sizeof(int64_t)),
                  mpi_memory(&call, ranks, sizeof(packing)), mpi_memory(&call, ranks, sizeof(int)),
                  mpi_memory(&call, ranks, sizeof(int)), NULL};
    for (size_t i = 0; i < entries && !tn_error(s); i++)
        all.rows[call.rank * entries + i] = tn_dim(s, tn_list_at(s, list, i), 0);
    if (!mpi_agree(&call, mpi_terms(&call, tn_list_signature(s, outline), "any size for axis", 0)))
        return mpi_end(&call, NULL);
    mpi_check(&call,
              MPI_Allgather(MPI_IN_PLACE, 0, MPI_INT64_T, all.rows, (int)entries, MPI_INT64_T, communicator));

    /* Only now is it known how much memory each needs, and any may lack it. */
    plan_shares(&call, list, &all);
    if (all.buffer)
        pack(&call, list, &all.packings[call.rank], all.buffer + (size_t)all.displacements[call.rank] * WORD);
    if (!mpi_agree(&call, "")) return mpi_end(&call, NULL);
    mpi_check(&call, MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_UINT64_T, all.buffer, all.words, all.displacements,
                                    MPI_UINT64_T, communicator));
    return mpi_end(&call, join_shares(&call, list, &all));
}
