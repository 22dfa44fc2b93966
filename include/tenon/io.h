/*
 * Files: .npy, .npz, .safetensors, GGUF, Matrix Market, IDX, CSV, TSV and edge lists. An archive is a file of
 * several named tensors, its members. Loaded tensors do not require gradients.
 *
 * Every error names the file. The status is TN_ERR_IO if the system fails to read or write it; TN_ERR_FORMAT
 * if it is damaged, of an unknown format, or sparse where dense was expected or the reverse; and
 * TN_ERR_UNSUPPORTED if the build lacks its format's library.
 *
 * The option `dtype` may round one float to another. Any other change of a value, such as an overflow, a lost
 * fraction or an inexact integer, is TN_ERR_ARGUMENT, or TN_ERR_FORMAT in a table's cell. A float dtype
 * leaves an archive's integer and bool members unchanged, unless one is loaded or saved on its own.
 *
 * Unless the option `dtype` is set, GGUF's quantised tensors stay quantised when they are loaded, or saved to
 * GGUF. They are on the CPU whatever the scope's device. Reading one whose encoding Tenon lacks is
 * TN_ERR_UNSUPPORTED. A .safetensors.index.json is read as one archive with the tensors of all its shards.
 */
#ifndef TENON_IO_H
#define TENON_IO_H

#include <tenon/encoding.h>
#include <tenon/signature.h>

/** A file that is open for reading. Used by one thread at a time. */
typedef struct tn_file tn_file;

/** The kinds of file. Later versions may add kinds. */
typedef enum tn_file_format {
    /** Use the extension. When loading with an unknown one, use the first bytes, and read text as CSV. */
    TN_FILE_AUTO = 0,
    TN_FILE_NPY = 1,
    TN_FILE_NPZ = 2,
    TN_FILE_SAFETENSORS = 3,
    TN_FILE_MTX = 4,
    TN_FILE_IDX = 5,
    TN_FILE_CSV = 6,
    TN_FILE_TSV = 7,
    TN_FILE_GGUF = 8,
    TN_FILE_SAFETENSORS_INDEX = 9, /**< An index of shards in the same folder. Cannot be saved. */
    /** A CSV or TSV file that is read as a sparse matrix. No extension selects it, and it cannot be saved. */
    TN_FILE_EDGES = 10
} tn_file_format;

/** A callback, on the calling thread, with the progress of the current stage. It must not use the scope. */
typedef struct tn_progress {
    void (*report)(void *context, int64_t done, int64_t total);
    void *context;
} tn_progress;

/**
 * One entry of a file's metadata, as text. A NUL in a string is given as U+FFFD, a number in full, and an
 * array only as its type and length, such as "string[49152]".
 */
typedef struct tn_metadata {
    const char *key;
    const char *value;
} tn_metadata;

/** Text that may contain NUL. Strings that the library returns are also NUL-terminated. */
typedef struct tn_string {
    const char *bytes;
    size_t length;
} tn_string;

/** The types of metadata. GGUF has them all, and .safetensors only strings. */
typedef enum tn_metadata_type {
    TN_METADATA_NUMBER = 1,  /**< `numbers` has rank 0. Its dtype may be any but f16 and bf16. */
    TN_METADATA_NUMBERS = 2, /**< `numbers` has rank 1. */
    TN_METADATA_STRING = 3,  /**< `strings` points to one. */
    TN_METADATA_STRINGS = 4, /**< `strings` points to `count`. */
    TN_METADATA_ARRAYS = 5   /**< `arrays` points to `count` arrays, whose keys are NULL. */
} tn_metadata_type;

/** One entry of a file's metadata, with its type. The pointers that the type does not use are NULL. */
typedef struct tn_typed_metadata {
    const char *key;
    tn_metadata_type type;
    uint32_t reserved; /**< Zero. */
    tn_tensor *numbers;
    const tn_string *strings;
    const struct tn_typed_metadata *arrays;
    size_t count; /**< The items in an array, or 1. Saving needs it only for arrays of strings or arrays. */
} tn_typed_metadata;

/** The description of one tensor in a file's header. */
typedef struct tn_member_info {
    tn_ints shape;
    tn_dtype dtype;
    tn_encoding encoding;
} tn_member_info;

/** How to handle a table's row whose cells are all empty. */
typedef enum tn_empty_rows {
    /**
     * Drop it above or below the data. It is an error between data rows, and for tn_load_table also directly
     * after the header.
     */
    TN_EMPTY_ROWS_AUTO = 0,
    TN_EMPTY_ROWS_KEEP = 1, /**< Each one below the header is a row of NaN. */
    TN_EMPTY_ROWS_DROP = 2  /**< Each one is dropped. */
} tn_empty_rows;

/** For every function that reads a file. */
typedef struct tn_load_options {
    size_t size;
    const char *member;    /**< Load only the tensor of this name. */
    tn_progress progress;  /**< By default there is no callback. */
    tn_ints columns;       /**< CSV: read only these columns, counted from 0, in this order. */
    int64_t first_line;    /**< CSV: the first line of data, counted from 1; 0 to detect it. */
    tn_file_format format; /**< By default, detected. */
    tn_dtype dtype;        /**< Convert to this; 0 for the file's own, and f64 for CSV. */
    /**
     * Memory-map a .npy, .safetensors or GGUF file and return read-only views. The file must not be truncated
     * while they are alive. Data that is compressed, quantised, misaligned, byte-swapped or from a pipe is
     * read as usual.
     */
    bool map;
    bool skip_unsupported; /**< Leave out an archive's members of a dtype or encoding that Tenon lacks. */
    bool text_as_nan;      /**< CSV: read text as NaN; for tn_load_table, only in columns of numbers. */
    char separator;        /**< CSV: the delimiter, where ' ' is any run of blanks; 0 to detect it. */
    char decimal;          /**< CSV: the decimal mark, '.' or ','; 0 to detect it. */
    uint8_t empty_rows;    /**< CSV: a tn_empty_rows. */
    char comment;          /**< CSV: the only character that starts a comment; 0 for '#' and '%'. */
    bool undirected;       /**< Edge list: also store the reverse of each edge, except self-loops. */
    int64_t last_line;     /**< CSV: the last line of data; 0 for the end of the file. */
    tn_ints text_columns; /**< CSV, for tn_load_table: these columns of the file, counted from 0, are text. */
    /**
     * The file's bytes, as a contiguous u8 tensor on the CPU. The path is then not opened, and only supplies
     * the suffix and a name for messages. The tensor is retained, and must not be modified, while the file is
     * open or a view from `map` is alive.
     */
    tn_tensor *content;
    int64_t nodes; /**< Edge list: how many nodes there are; 0 for one more than the highest id. */
    /**
     * Edge list: accept any integer or text ids, and number the nodes in sorted order. See tn_file_node_ids.
     */
    bool renumber;
    uint8_t reserved[7];
} tn_load_options;

/** For every function that writes a file. */
typedef struct tn_save_options {
    size_t size;
    const tn_metadata *metadata; /**< String entries, only for .safetensors and GGUF. */
    size_t metadata_count;       /**< The number of entries in `metadata`. */
    tn_progress progress;        /**< By default there is no callback. */
    tn_file_format format;       /**< By default, from the extension. */
    /**
     * Convert to this; 0 for each tensor's own. In GGUF, f16 and bf16 leave f32 vectors and scalars as f32.
     */
    tn_dtype dtype;
    bool compress; /**< Deflate a .npz. Single-array formats are gzipped if the name ends in .gz. */
    uint8_t reserved[3];
    /**
     * GGUF: quantise to this encoding every float or quantised tensor that has at least two axes and a row
     * length that is a multiple of the block size. Other tensors are unaffected.
     */
    tn_encoding quantize;
    const char *const *column_names; /**< A header for CSV and TSV, in place of a table's own names. */
    size_t column_count;             /**< The names in `column_names`: 0, or one for each column. */
    /** Written after `metadata`. In GGUF, a u32 called "general.alignment" sets the tensors' alignment. */
    const tn_typed_metadata *typed_metadata;
    size_t typed_metadata_count; /**< The entries in `typed_metadata`. */
} tn_save_options;

/**
 * The dense tensors in a file, on the scope's device, and contiguous unless mapped. A single-array format
 * gives one unnamed entry.
 */
TN_API tn_list *tn_load(tn_scope *s, const char *path, const tn_load_options *options);

/** The only tensor in a file, or the one that the option `member` names. */
TN_API tn_tensor *tn_load_tensor(tn_scope *s, const char *path, const tn_load_options *options);

/**
 * The columns of a CSV or TSV file, or of an archive saved from a table, as a list of named vectors on the
 * scope's device. Each is bool, i64, u64 or f64, depending on its cells, with NaN for a missing number. Text
 * becomes i64 codes that index the entry's tn_list_categories, which are sorted by their bytes. The option
 * `dtype` never converts codes, and a float dtype converts only float columns.
 */
TN_API tn_list *tn_load_table(tn_scope *s, const char *path, const tn_load_options *options);

/**
 * The matrix in a coordinate Matrix Market file, a .npz saved by SciPy, or an edge list. Duplicates are kept.
 *
 * An edge list is a CSV or TSV file, read with the same rules and options, with one row per entry of a square
 * matrix: a zero-based source and target, and an optional weight that defaults to 1. If there are other
 * columns, the header's names or the option `columns` select these.
 */
TN_API tn_sparse *tn_sparse_load(tn_scope *s, const char *path, const tn_load_options *options);

/**
 * The signature of what tn_load would give, from the headers alone; only CSV must be read whole. A sparse
 * matrix is one entry with no name, of its values' dtype and its own shape.
 */
TN_API tn_signature *tn_load_signature(tn_scope *s, const char *path, const tn_load_options *options);

/**
 * Writes tensors of any layout, from any device. The file is replaced atomically. In an archive, an unnamed
 * entry is called "arr_" followed by its index.
 *
 * A list of several vectors, or of one with categories, is saved as a table. CSV and TSV hold its names and
 * text, with an apostrophe before anything that a spreadsheet would read as a formula or a number. An archive
 * holds an entry's categories as the member "NAME.categories". tn_load_table reads both back.
 */
TN_API tn_status tn_save(tn_scope *s, const char *path, tn_list *tensors, const tn_save_options *options);

/** tn_save of one tensor with no name. */
TN_API tn_status tn_save_tensor(tn_scope *s, const char *path, tn_tensor *t, const tn_save_options *options);

/** Writes a matrix with scalar values as Matrix Market, or as a .npz in SciPy's layout. */
TN_API tn_status tn_sparse_save(tn_scope *s, const char *path, tn_sparse *matrix,
                                const tn_save_options *options);

/** Writes raw bytes, whatever the extension. The file is replaced atomically. */
TN_API tn_status tn_save_bytes(tn_scope *s, const char *path, const void *data, size_t bytes);

/** The format that a file of this name is saved in; TN_FILE_AUTO if there is none. */
TN_API tn_file_format tn_file_format_from_path(const char *path);

/**
 * Opens a file to read its members one at a time. The options apply to every read, except that `member` does
 * not hide the others. A pipe is read completely into memory. The file is closed when its handle is freed.
 */
TN_API tn_file *tn_file_open(tn_scope *s, const char *path, const tn_load_options *options);

/** Properties of an open file; zero for NULL. Strings are valid as long as the file is. */
TN_API tn_file_format tn_file_format_of(const tn_file *file);
TN_API bool tn_file_is_sparse(const tn_file *file);
TN_API size_t tn_file_count(const tn_file *file);                   /**< The number of members. */
TN_API const char *tn_file_name(const tn_file *file, size_t index); /**< NULL for a member with no name. */
TN_API tn_metadata tn_file_metadata(const tn_file *file, size_t index); /**< NULLs past the end. */

/**
 * The entry of the metadata with this key, or NULL. It is valid as long as the file, and so is its tensor,
 * which is read-only and on the CPU.
 */
TN_API const tn_typed_metadata *tn_file_typed_metadata(const tn_file *file, const char *key);

/**
 * Once a CSV file has been read as a matrix, the name in its header for this column of the result. NULL past
 * the last, and if there is no header.
 */
TN_API const char *tn_file_column_name(const tn_file *file, size_t index);

/** The index of the member with this name, or -1. */
TN_API int64_t tn_file_find(const tn_file *file, const char *name);

/** Loads the member at this index. A structured or string array is TN_ERR_DTYPE. */
TN_API tn_tensor *tn_file_read(tn_scope *s, tn_file *file, size_t index);

/**
 * tn_file_read followed by tn_pack, for TN_PACKED, or else by tn_quantize. A .safetensors or GGUF member is
 * read a few megabytes at a time, so only the result is ever in memory. The result is on the CPU.
 */
TN_API tn_tensor *tn_file_read_encoded(tn_scope *s, tn_file *file, size_t index, tn_encoding encoding);

/**
 * Describes what tn_file_read would give, from the header alone; only CSV must be read. The shape is the
 * scope's, as a tensor would be. Zero on failure.
 */
TN_API tn_member_info tn_file_member(tn_scope *s, tn_file *file, size_t index);

/** tn_load_table of an open file. */
TN_API tn_list *tn_file_read_table(tn_scope *s, tn_file *file);

/** tn_sparse_load of an open file, which must be sparse, or a CSV or TSV file to read as an edge list. */
TN_API tn_sparse *tn_file_read_sparse(tn_scope *s, tn_file *file);

/**
 * After an edge list has been read with the option `renumber`, a table on the CPU whose one column, "id",
 * holds each node's original id: i64 values, or for text the codes of its tn_list_categories. Otherwise an
 * empty list.
 */
TN_API tn_list *tn_file_node_ids(tn_scope *s, tn_file *file);

#endif
