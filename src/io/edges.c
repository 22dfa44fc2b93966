/* Edge lists: from rows of ids and weights to a sparse matrix. */
#include "io/file.h"

static const char *const no_suffixes[] = {NULL};

#ifdef TENON_HAVE_LIBCSV
#include "base/arithmetic.h"
#include "base/ascii.h"
#include "io/edges.h"
#include "io/table.h"

#include <tenon/tenon.h>

/* Ids beyond these would make anything that is kept for each node far larger than the graph. */
enum { SPARE_NODES = 1 << 24, NODES_PER_EDGE = 64 };

typedef struct {
    tn_tensor *sources, *targets;
    tn_tensor *weights; /* NULL if there are none */
    tn_list *ids;       /* once nodes have been renumbered */
} edge_list;

static void check_options(tn_scope *s, const tn_load_options *o) {
    const int64_t *chosen = o->columns.values;
    size_t count = o->columns.count;
    if (count && (count < 2 || count > 3 || chosen[0] == chosen[1] ||
                  (count == 3 && (chosen[2] == chosen[0] || chosen[2] == chosen[1]))))
        tn_fail(s, TN_ERR_ARGUMENT,
                "the option 'columns' must list two or three different ones: the source, the target and any "
                "weight");
    if (o->nodes < 0) tn_fail(s, TN_ERR_ARGUMENT, "the option 'nodes' is negative");
    if (o->nodes && o->renumber)
        tn_fail(s, TN_ERR_ARGUMENT, "the options 'nodes' and 'renumber' exclude each other");
    if (o->text_columns.count)
        tn_fail(s, TN_ERR_ARGUMENT,
                "the option 'text_columns' is for tables; for ids that are text, set 'renumber'");
    table_check_options(s, o);
}

/* Sets `*first_edge` for NetworkX's dicts, above which there is no header. */
static text_lines read_text(tn_scope *s, tn_file *file, int64_t *first_edge) {
    text_lines text = text_read(s, file, INT64_MAX);
    if (!scope_ok(s)) return text;
    if (name_starts_with(text.begin + strspn(text.begin, "% \t\n"), "MatrixMarket"))
        tn_fail(s, TN_ERR_FORMAT, "this is Matrix Market, whose line of sizes is no edge; read it as 'mtx'");
    text_lines line = table_chosen_lines(text, &file->options);
    while (line.begin < line.end && !(text_is_row(line.begin, '#') && text_is_row(line.begin, '%')))
        text_advance(&line);
    if (line.begin < line.end && edges_has_attributes(line.begin)) {
        edges_reduce_attributes(s, file, &text);
        *first_edge = line.line;
    }
    return text;
}

/* A column of the grid, whose numbers are of `dtype`. */
static tn_tensor *column_of(tn_scope *s, const table_grid *grid, int64_t column, tn_dtype dtype) {
    if (!scope_ok(s)) return NULL;
    tn_tensor *all = tn_borrow(s, dtype, TN_SHAPE(grid->rows, grid->layout.width), grid->places,
                               (size_t)(grid->rows * grid->layout.width) * sizeof *grid->places);
    return tn_select(s, all, 1, table_file_column(&grid->layout, column));
}

/* These return the new numbers of the sources, followed by those of the targets. */
static tn_tensor *number_integers(tn_scope *s, const edge_list *e) {
    tn_list *unique = tn_unique_inverse(s, tn_concat(s, TN_TENSORS(e->sources, e->targets), 0));
    tn_list_append(s, e->ids, "id", tn_list_get(s, unique, "values"));
    return tn_list_get(s, unique, "inverse_indices");
}

static tn_tensor *number_labels(tn_scope *s, const edge_list *e, const table_grid *grid) {
    table_text *cells = scope_scratch(s, 2 * grid->rows, sizeof *cells);
    for (int64_t i = 0; i < 2 * grid->rows && scope_poll(s); i++) {
        int64_t place =
            i % grid->rows * grid->layout.width + table_file_column(&grid->layout, i / grid->rows);
        cells[i] = (table_text){cell_text(grid->cells + grid->places[place].i64, false), i};
    }
    tn_list *coded = tn_list_new(s);
    table_append_text(s, coded, "id", cells, 2 * grid->rows);
    tn_categories labels = tn_list_categories(coded, 0);
    table_append(s, e->ids, "id", tn_arange(s, TN_I64, 0, (int64_t)labels.count, 1), labels, 0);
    return tn_list_at(s, coded, 0);
}

static int64_t count_nodes(tn_scope *s, const edge_list *e) {
    int64_t edges = tn_count(e->sources);
    if (!edges) return 0;
    int64_t highest = larger(tn_item_int(s, tn_max(s, e->sources, TN_ALL_AXES, TN_DROP_AXES)),
                             tn_item_int(s, tn_max(s, e->targets, TN_ALL_AXES, TN_DROP_AXES)));
    if ((highest - SPARE_NODES) / NODES_PER_EDGE < edges) return highest + 1;
    tn_fail(s, TN_ERR_FORMAT,
            "the ids reach %" PRId64 " in only %" PRId64
            " edges, so they may be labels and not indices; set the "
            "option 'renumber' to close them up, or 'nodes' to keep them",
            highest, edges);
    return 0;
}

/* Appends each edge but the loops, the other way round. */
static void mirror(tn_scope *s, edge_list *e) {
    tn_tensor *picks = tn_list_at(s, tn_nonzero(s, tn_not_equal(s, e->sources, e->targets)), 0);
    tn_tensor *sources = tn_concat(s, TN_TENSORS(e->sources, tn_take(s, e->targets, picks, 0)), 0);
    e->targets = tn_concat(s, TN_TENSORS(e->targets, tn_take(s, e->sources, picks, 0)), 0);
    e->sources = sources;
    if (e->weights) e->weights = tn_concat(s, TN_TENSORS(e->weights, tn_take(s, e->weights, picks, 0)), 0);
}

/* The results borrow nothing, so the text and the grid can go before the matrix is made. */
static edge_list read_edges(tn_scope *s, tn_file *file, int64_t *nodes) {
    tn_load_options o = file->options;
    text_lines text = read_text(s, file, &o.first_line);
    if (!scope_ok(s)) return (edge_list){0};
    table_layout layout = edges_find_layout(s, &o, text);
    if (!scope_ok(s)) return (edge_list){0};
    tn_mark mark = tn_scope_mark(s);
    table_grid grid = table_read_edges(s, file, &o, &layout, false);
    if (o.renumber && tn_error(s) == TN_ERR_FORMAT) { /* unless it was an id, it comes up again */
        tn_error_clear(s);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        edges_check_comments(s, table_chosen_lines(text, &file->options), &layout);
        if (scope_ok(s)) grid = table_read_edges(s, file, &o, &layout, true);
    }
    if (!scope_ok(s)) return (edge_list){0};

    edge_list e = {column_of(s, &grid, 0, TN_I64), column_of(s, &grid, 1, TN_I64), .ids = tn_list_new(s)};
    if (layout.count > 2)
        e.weights = tn_copy(s, column_of(s, &grid, 2, text_wide_dtype(o.dtype ? o.dtype : TN_F64)));
    if (o.renumber) {
        tn_tensor *numbers = grid.cells ? number_labels(s, &e, &grid) : number_integers(s, &e);
        e.sources = tn_slice(s, numbers, 0, 0, grid.rows, 1);
        e.targets = tn_slice(s, numbers, 0, grid.rows, TN_END, 1);
    }
    *nodes = o.renumber ? tn_count(tn_list_at(s, e.ids, 0)) : o.nodes ? o.nodes : count_nodes(s, &e);
    tn_dtype narrow = *nodes > INT32_MAX ? TN_I64 : TN_I32;
    e.sources = tn_astype(s, e.sources, narrow);
    e.targets = tn_astype(s, e.targets, narrow);
    if (narrow == TN_I64) e = (edge_list){tn_copy(s, e.sources), tn_copy(s, e.targets), e.weights, e.ids};
    return e;
}

tn_sparse *edges_read(tn_scope *s, tn_file *file) {
    const tn_load_options *o = &file->options;
    check_options(s, o);
    tn_mark mark = tn_scope_mark(s);
    int64_t nodes = 0;
    edge_list e = read_edges(s, file, &nodes);
    tn_scope_tidy(s, mark, TN_KEEP(e.sources, e.targets, e.weights, e.ids));
    if (o->undirected) mirror(s, &e);
    tn_scope_tidy(s, mark, TN_KEEP(e.sources, e.targets, e.weights, e.ids));
    if (!e.weights) e.weights = tn_ones(s, o->dtype ? o->dtype : TN_F64, TN_SHAPE(tn_count(e.sources)));
    tn_sparse *matrix = tn_sparse_from_coo(s, TN_SHAPE(nodes, nodes), e.sources, e.targets, e.weights);
    if (matrix && !file->node_ids) file->node_ids = handle_retain(e.ids);
    return matrix;
}

static void open_file(tn_scope *s, tn_file *file) {
    (void)s;
    file->sparse = true;
}

static tn_tensor *read_dense(tn_scope *s, tn_file *file, size_t index, bool outline) {
    (void)file;
    (void)index;
    (void)outline;
    fail_for_sparse(s);
    return NULL;
}

/* Only reading it all tells the shape. */
static sparse_outline outline_sparse(tn_scope *s, tn_file *file) {
    tn_ints shape = tn_sparse_shape(edges_read(s, file));
    return shape.count ? (sparse_outline){TN_F64, {shape.values[0], shape.values[1]}} : (sparse_outline){0};
}

const file_format edges_format = {"edge list",
                                  no_suffixes,
                                  .open = open_file,
                                  .read = read_dense,
                                  .outline_sparse = outline_sparse,
                                  .read_sparse = edges_read};
#else
const file_format edges_format = {"edge list", no_suffixes, .missing = LIBCSV_PACKAGES};
#endif

tn_list *tn_file_node_ids(tn_scope *s, tn_file *file) {
    scope_call call;
    if (!scope_enter(&call, s, "file_node_ids")) return NULL;
    if (!scope_require(s, file, "file")) return scope_leave(&call, NULL);
    return scope_leave(&call, file->node_ids ? scope_share(s, file->node_ids) : tn_list_new(s));
}
