/*
 * Files: .npy, .npz, .safetensors, GGUF, Matrix Market, IDX, CSV, TSV and edge lists. Every error names the
 * file: TN_ERR_IO if the system refuses it; TN_ERR_FORMAT if it is damaged, of no known format, or not dense
 * or sparse as asked; and TN_ERR_UNSUPPORTED if its format's library was left out of the build. What is
 * loaded is unrecorded.
 *
 * The option `dtype` may round one float to another. Any other change of a value is TN_ERR_ARGUMENT, or
 * TN_ERR_FORMAT in a table's cell: an overflow, a lost fraction, or an integer that the dtype does not hold.
 * A float dtype leaves the integer and bool members of an archive as they are, unless one is loaded or saved
 * on its own.
 *
 * A GGUF file's quantised tensors load as encoded weights, and are saved to GGUF as their blocks, unless the
 * option `dtype` is set. They are on the CPU whatever the scope's device. One whose encoding Tenon lacks is
 * TN_ERR_UNSUPPORTED when it is read. A .safetensors.index.json is read as one file that holds the tensors of
 * all its shards.
 */
#ifndef TENON_IO_H
#define TENON_IO_H

#include <tenon/encoding.h>
#include <tenon/signature.h>

/** A file that is open for reading. Used by one thread at a time. */
typedef struct tn_file tn_file;

/** The kinds of file. Later versions may add kinds. */
typedef enum tn_file_format {
    /** By the extension; when loading a file with an unknown one, by its first bytes, and text is a table. */
    TN_FILE_AUTO = 0,
    TN_FILE_NPY = 1,
    TN_FILE_NPZ = 2,
    TN_FILE_SAFETENSORS = 3,
    TN_FILE_MTX = 4,
    TN_FILE_IDX = 5,
    TN_FILE_CSV = 6,
    TN_FILE_TSV = 7,
    TN_FILE_GGUF = 8,
    TN_FILE_SAFETENSORS_INDEX = 9, /**< Lists shards, which lie in its folder. Only read. */
    /** An edge list, which no name implies: a CSV or TSV file that is always taken as sparse. Only read. */
    TN_FILE_EDGES = 10
} tn_file_format;

/**
 * Told now and then, on the calling thread, how far a stage of the work has come. It must not use the scope.
 */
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

/** Text that may hold NUL. What the library gives is also followed by one. */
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

/** What a file's header says of one of its tensors. */
typedef struct tn_member_info {
    tn_ints shape;
    tn_dtype dtype;
    tn_encoding encoding;
} tn_member_info;

/** What becomes of a table's row whose cells are all empty. */
typedef enum tn_empty_rows {
    /** Dropped above and below the data, and an error between its rows or, for tn_load_table, after the
       header. */
    TN_EMPTY_ROWS_AUTO = 0,
    TN_EMPTY_ROWS_KEEP = 1, /**< Each one below the header is a row of NaN. */
    TN_EMPTY_ROWS_DROP = 2  /**< Each one is dropped. */
} tn_empty_rows;

/** For every function that reads a file. */
typedef struct tn_load_options {
    size_t size;
    const char *member;    /**< Load only the tensor of this name. */
    tn_progress progress;  /**< By default, nobody is told. */
    tn_ints columns;       /**< CSV: read only these columns, counted from 0, in this order. */
    int64_t first_line;    /**< CSV: the line, counted from 1, at which the data begin; 0 to find it. */
    tn_file_format format; /**< By default, found. */
    tn_dtype dtype;        /**< Convert to this; 0 for the file's own, and f64 for CSV. */
    /**
     * Give read-only views of a .npy, .safetensors or GGUF file, which must then not be cut short while they
     * live. What cannot be viewed in place (compressed, quantised, misaligned, byte-swapped or from a pipe)
     * is read as usual.
     */
    bool map;
    bool skip_unsupported; /**< Leave out an archive's members of a dtype or encoding that Tenon lacks. */
    bool text_as_nan;      /**< CSV: read text as NaN; for tn_load_table, only in columns of numbers. */
    char separator;        /**< CSV: what parts cells, where ' ' is any run of blanks; 0 to find it. */
    char decimal;          /**< CSV: '.' or ','; 0 to find it. */
    uint8_t empty_rows;    /**< CSV: a tn_empty_rows. */
    char comment;          /**< CSV: the one mark that starts a line of comment; 0 for '#' and '%'. */
    bool undirected;       /**< Edge list: store each edge both ways, and a loop once. */
    int64_t last_line;     /**< CSV: the line at which the data end; 0 for the file's last. */
    tn_ints text_columns; /**< CSV, for tn_load_table: these columns of the file, counted from 0, are text. */
    /**
     * The file's bytes, as a contiguous u8 tensor on the CPU. The path is then not opened, and serves only
     * for its suffix and in messages. The tensor is retained, and must not be written, while the file is open
     * or a view that `map` gave lives.
     */
    tn_tensor *content;
    int64_t nodes; /**< Edge list: how many nodes there are; 0 for one more than the highest id. */
    /** Edge list: ids may be any integers or text, and nodes are numbered in their order. See
     * tn_file_node_ids. */
    bool renumber;
    uint8_t reserved[7];
} tn_load_options;

/** For every function that writes a file. */
typedef struct tn_save_options {
    size_t size;
    const tn_metadata *metadata; /**< Strings, for .safetensors and GGUF alone. */
    size_t metadata_count;       /**< The lines in `metadata`. */
    tn_progress progress;        /**< By default, nobody is told. */
    tn_file_format format;       /**< By default, that of the name. */
    /** Convert to this; 0 for each tensor's own. In GGUF, f16 and bf16 spare an f32 of fewer than two axes.
     */
    tn_dtype dtype;
    bool compress; /**< Deflate a .npz. The formats of one array are gzipped when the name ends in .gz. */
    uint8_t reserved[3];
    /**
     * GGUF: round to this encoding each float tensor, quantised or not, that has two axes or more and rows of
     * whole blocks. The others are saved as without it.
     */
    tn_encoding quantize;
    const char *const *column_names; /**< A header for CSV and TSV, in place of a table's own names. */
    size_t column_count;             /**< The names in `column_names`: 0, or one for each column. */
    /** Follows `metadata`. In GGUF, a u32 called "general.alignment" sets the tensors' alignment. */
    const tn_typed_metadata *typed_metadata;
    size_t typed_metadata_count; /**< The entries in `typed_metadata`. */
} tn_save_options;

/**
 * The dense tensors in a file, on the scope's device, and contiguous unless mapped. A format of one array
 * gives one entry with no name.
 */
TN_API tn_list *tn_load(tn_scope *s, const char *path, const tn_load_options *options);

/** The only tensor in a file, or the one that the option `member` names. */
TN_API tn_tensor *tn_load_tensor(tn_scope *s, const char *path, const tn_load_options *options);

/**
 * The columns of a CSV or TSV file, or of an archive that a table was saved as: a list of named vectors of
 * one length, on the scope's device. Each is bool, i64, u64 or f64, as its cells need, with NaN for a missing
 * number. Text becomes i64 codes that index the entry's tn_list_categories, which are sorted by their bytes.
 * The option `dtype` leaves the codes alone, and if it is a float, the other integers and bools too.
 */
TN_API tn_list *tn_load_table(tn_scope *s, const char *path, const tn_load_options *options);

/**
 * The matrix in a coordinate Matrix Market file, in a .npz that SciPy saved, or in an edge list. Duplicates
 * stay.
 *
 * An edge list is a CSV or TSV file, read by the same rules and options, with a row for each entry of a
 * square matrix: its source and its target, counted from 0, and perhaps a weight, which is otherwise 1. Among
 * other columns, a header's names or the option `columns` pick those two or three.
 */
TN_API tn_sparse *tn_sparse_load(tn_scope *s, const char *path, const tn_load_options *options);

/**
 * The signature of what tn_load would give, from the headers alone; only CSV must be read whole. A sparse
 * matrix is one entry with no name, of its values' dtype and its own shape.
 */
TN_API tn_signature *tn_load_signature(tn_scope *s, const char *path, const tn_load_options *options);

/**
 * Writes tensors of any layout, from any device. The file is replaced at once or not at all. In an archive,
 * an entry with no name is called "arr_" and its place.
 *
 * A list of several vectors, or of one with categories, is a table. CSV and TSV get its names and its text,
 * with an apostrophe before whatever a spreadsheet would take for a formula or a number. An archive gets the
 * strings of an entry as the member "NAME.categories". tn_load_table reads both back.
 */
TN_API tn_status tn_save(tn_scope *s, const char *path, tn_list *tensors, const tn_save_options *options);

/** tn_save of one tensor with no name. */
TN_API tn_status tn_save_tensor(tn_scope *s, const char *path, tn_tensor *t, const tn_save_options *options);

/** Writes a matrix with scalar values as Matrix Market, or as a .npz in SciPy's layout. */
TN_API tn_status tn_sparse_save(tn_scope *s, const char *path, tn_sparse *matrix,
                                const tn_save_options *options);

/** Writes these bytes, whatever the name ends in. As with tn_save, the file is replaced at once or not at
 * all. */
TN_API tn_status tn_save_bytes(tn_scope *s, const char *path, const void *data, size_t bytes);

/** The format that a file of this name is saved in; TN_FILE_AUTO if there is none. */
TN_API tn_file_format tn_file_format_from_path(const char *path);

/**
 * Opens a file to look at its members one by one. The options hold for every read, though `member` hides
 * no other. A pipe is read to its end, into memory. The file is closed when its handle is freed.
 */
TN_API tn_file *tn_file_open(tn_scope *s, const char *path, const tn_load_options *options);

/** What an open file is and holds; zero for NULL. Strings are valid as long as the file. */
TN_API tn_file_format tn_file_format_of(const tn_file *file);
TN_API bool tn_file_is_sparse(const tn_file *file);
TN_API size_t tn_file_count(const tn_file *file);                   /**< The number of members. */
TN_API const char *tn_file_name(const tn_file *file, size_t index); /**< NULL for a member with no name. */
TN_API tn_metadata tn_file_metadata(const tn_file *file, size_t index); /**< NULLs past the last line. */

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

/** The place of the member with this name, or -1. */
TN_API int64_t tn_file_find(const tn_file *file, const char *name);

/**
 * Loads the member at this place, counted from 0. One that is structured or of strings is
 * TN_ERR_DTYPE.
 */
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

/** tn_sparse_load of an open file: one that tn_file_is_sparse, or a CSV or TSV file as an edge list. */
TN_API tn_sparse *tn_file_read_sparse(tn_scope *s, tn_file *file);

/**
 * Once an edge list has been read with the option `renumber`, a table whose one column, "id", has each node's
 * id in the file: i64, or for text the codes of its tn_list_categories. It is on the CPU. Otherwise the list
 * is empty.
 */
TN_API tn_list *tn_file_node_ids(tn_scope *s, tn_file *file);

#endif
