/* Fetching a partition's rows by id, with MPI_Get, straight into their targets in the result. */
#include "partition.h"

#include <inttypes.h>
#include <string.h>

/* A round bounds the buffers that MPI makes on both sides, and the time until a cancellation is seen. */
enum { ROUND_BYTES = 64 << 20, ROUND_IDS = 1 << 18 };

/* MPI packs each message into a buffer from malloc. A small one is used again; a large one is fresh pages. */
enum { MESSAGE_BYTES = 64 << 10 };

/* A round's ids, sorted by owner, as offsets in bytes. */
typedef struct {
    int *owners;       /* of each id, before sorting */
    int *ends;         /* of each rank's stretch of the two below */
    MPI_Aint *sources; /* into the owner's rows */
    MPI_Aint *targets; /* into the round's part of the result */
} requests;

/* The last rank that starts at or before `id`, which passes over those without rows. */
static int owner_of(const tn_mpi_partition *self, int64_t id) {
    int low = 0;
    for (int left = self->size; left > 1; left -= left / 2)
        if (self->owners[low + left / 2].first <= id) low += left / 2;
    return low;
}

static int64_t from_start(const tn_mpi_partition *self, int64_t id) {
    return id < 0 ? id + self->count : id;
}

static void sort_by_owner(const tn_mpi_partition *self, const int64_t *ids, int count, requests *sorted) {
    memset(sorted->ends, 0, ((size_t)self->size + 1) * sizeof *sorted->ends);
    for (int i = 0; i < count; i++) {
        sorted->owners[i] = owner_of(self, from_start(self, ids[i]));
        sorted->ends[sorted->owners[i] + 1]++;
    }
    for (int rank = 0; rank < self->size; rank++)
        sorted->ends[rank + 1] += sorted->ends[rank];
    for (int i = 0; i < count; i++) {
        int owner = sorted->owners[i], slot = sorted->ends[owner]++;
        sorted->sources[slot] =
            (from_start(self, ids[i]) - self->owners[owner].first) * (MPI_Aint)self->row_bytes;
        sorted->targets[slot] = i * (MPI_Aint)self->row_bytes;
    }
}

/* MPI moves a row word by word, so the words are the widest that its dtype is aligned for. */
static MPI_Datatype rows_at(mpi_call *call, const tn_mpi_partition *self, const MPI_Aint *offsets,
                            int count) {
    size_t item = tn_dtype_size(tn_dtype_of(self->rows));
    if (tn_dtype_kind(tn_dtype_of(self->rows)) == TN_KIND_COMPLEX) item /= 2;
    MPI_Datatype word = item == 8   ? MPI_UINT64_T
                        : item == 4 ? MPI_UINT32_T
                        : item == 2 ? MPI_UINT16_T
                                    : MPI_UINT8_T;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    mpi_check(call,
              MPI_Type_create_hindexed_block(count, (int)(self->row_bytes / item), offsets, word, &type));
    if (type != MPI_DATATYPE_NULL) mpi_check(call, MPI_Type_commit(&type));
    return type;
}

static void get(mpi_call *call, const tn_mpi_partition *self, int owner, const MPI_Aint *sources,
                const MPI_Aint *targets, int count, char *out) {
    MPI_Datatype here = rows_at(call, self, targets, count), there = rows_at(call, self, sources, count);
    if (!tn_error(call->s))
        mpi_check(call, MPI_Get(out, 1, here, owner, self->owners[owner].address, 1, there, self->window));
    if (here != MPI_DATATYPE_NULL) mpi_check(call, MPI_Type_free(&here));
    if (there != MPI_DATATYPE_NULL) mpi_check(call, MPI_Type_free(&there));
}

static void ask(mpi_call *call, const tn_mpi_partition *self, int owner, const requests *sorted, char *out) {
    int start = owner ? sorted->ends[owner - 1] : 0, end = sorted->ends[owner];
    int most = (int)(MESSAGE_BYTES / self->row_bytes) + 1;
    if (owner == self->rank)
        for (int i = start; i < end; i++)
            memcpy(out + sorted->targets[i], self->data + sorted->sources[i], self->row_bytes);
    else
        for (int i = start; i < end; i += most)
            get(call, self, owner, sorted->sources + i, sorted->targets + i, end - i < most ? end - i : most,
                out);
}

static void gather(mpi_call *call, const tn_mpi_partition *self, tn_tensor *ids, char *out) {
    if (!out || self->row_bytes == 0) return;
    size_t total = (size_t)tn_count(ids), most = ROUND_BYTES / self->row_bytes + 1;
    if (most > ROUND_IDS) most = ROUND_IDS;
    if (most > total) most = total;
    requests sorted = {mpi_memory(call, most, sizeof(int)),
                       mpi_memory(call, (size_t)self->size + 1, sizeof(int)),
                       mpi_memory(call, most, sizeof(MPI_Aint)), mpi_memory(call, most, sizeof(MPI_Aint))};
    for (size_t done = 0; done < total; done += most) {
        const int64_t *all = tn_data(call->s, ids, TN_I64); /* anew, to notice a failure or a cancellation */
        if (!all) return;
        sort_by_owner(self, all + done, (int)(total - done < most ? total - done : most), &sorted);
        /* Each rank starts with another, and copies its own rows last, while those are on their way. */
        for (int step = 1; step <= self->size; step++)
            ask(call, self, (self->rank + step) % self->size, &sorted, out + done * self->row_bytes);
        mpi_check(call, MPI_Win_flush_local_all(self->window));
    }
}

/* The ids as contiguous i64 on the host, once each is known to name a row. */
static tn_tensor *checked_ids(tn_scope *s, const tn_mpi_partition *self, tn_tensor *ids) {
    tn_dtype dtype = tn_dtype_of(ids);
    bool is_signed = tn_dtype_kind(dtype) == TN_KIND_SIGNED;
    if (!is_signed && tn_dtype_kind(dtype) != TN_KIND_UNSIGNED)
        tn_fail(s, TN_ERR_DTYPE, "mpi_fetch: ids must be integers, and are %s", tn_dtype_name(dtype));
    ids = tn_contiguous(s, tn_astype(s, tn_to_device(s, ids, TN_CPU), TN_I64));
    const int64_t *values = tn_data(s, ids, TN_I64);
    int64_t least = is_signed ? -self->count : 0, count = tn_count(ids);
    for (int64_t i = 0; values && i < count; i++) {
        if (values[i] >= least && values[i] < self->count) continue;
        bool is_negative = is_signed && values[i] < 0;
        tn_fail(s, TN_ERR_INDEX, "mpi_fetch: id %s%" PRIu64 " is out of range for %" PRId64 " rows",
                is_negative ? "-" : "", is_negative ? -(uint64_t)values[i] : (uint64_t)values[i],
                self->count);
        return NULL;
    }
    return ids;
}

static tn_tensor *fetch(mpi_call *call, const tn_mpi_partition *self, tn_tensor *ids) {
    tn_scope *s = call->s;
    ids = checked_ids(s, self, ids);
    if (tn_error(s)) return NULL;
    int64_t sizes[2 * TN_MAX_RANK];
    tn_ints outer = tn_shape(ids), inner = tn_shape(self->rows), shape = {sizes, 0};
    for (size_t axis = 0; axis < outer.count; axis++)
        sizes[shape.count++] = outer.values[axis];
    for (size_t axis = 1; axis < inner.count; axis++)
        sizes[shape.count++] = inner.values[axis];
    tn_dtype dtype = tn_dtype_of(self->rows);
    tn_device device = tn_device_of(tn_empty(s, dtype, TN_SHAPE(0)));
    if (device == TN_CPU) {
        tn_tensor *result = tn_empty(s, dtype, shape);
        gather(call, self, ids, tn_data_mut(s, result, dtype));
        return result;
    }
    size_t count = (size_t)tn_shape_count(s, shape), item = tn_dtype_size(dtype);
    char *out = mpi_memory(call, count, item);
    gather(call, self, ids, out);
    return tn_to_device(s, tn_borrow(s, dtype, shape, out, count * item), device);
}

static bool may_call_mpi(void) {
    int level = MPI_THREAD_SINGLE, is_main = 0;
    MPI_Query_thread(&level);
    MPI_Is_thread_main(&is_main);
    return is_main || level >= MPI_THREAD_SERIALIZED;
}

tn_tensor *tn_mpi_fetch(tn_scope *s, tn_mpi_partition *partition, tn_tensor *ids) {
    if (!partition || !ids)
        tn_fail(s, TN_ERR_ARGUMENT, "mpi_fetch: %s is NULL",
                partition ? "the tensor of ids" : "the partition");
    else if (mpi_is_running(s, "mpi_fetch") && !may_call_mpi())
        tn_fail(s, TN_ERR_UNSUPPORTED,
                "mpi_fetch: only the thread that started MPI may call it; with prefetch, fetch after "
                "tn_batcher_next and not in the transform");
    mpi_call call;
    if (!partition || tn_error(s) || !mpi_begin(&call, s, "mpi_fetch", partition->communicator)) return NULL;
    return mpi_end(&call, fetch(&call, partition, ids));
}
