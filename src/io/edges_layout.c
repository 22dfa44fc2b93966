/* What an edge list settles that a table would leave open: its first row, and which columns are which. */
#include "base/scope.h"

#ifdef TENON_HAVE_LIBCSV
#include "base/arithmetic.h"
#include "base/ascii.h"
#include "io/edges.h"

enum { SOURCE, TARGET, WEIGHT, ROLES, NO_ROLE = ROLES };

static int role_of(const char *name) {
    static const char *const names[ROLES][11] = {
        {"source", "src", "from", "u", "head", "node1", "node_1", "source_id", "src_id", "FromNodeId"},
        {"target", "dst", "to", "v", "tail", "node2", "node_2", "target_id", "dst_id", "ToNodeId",
         "destination"},
        {"weight", "weights", "edge_weight"},
    };
    for (int role = 0; role < ROLES; role++)
        for (size_t i = 0; i < COUNT_OF(*names) && names[role][i]; i++)
            if (name_is(name, names[role][i])) return role;
    return NO_ROLE;
}

/* Such a column among three is neither an end nor a weight, whatever its place. */
static bool names_an_attribute(const char *name) {
    static const char *const names[] = {"id",   "edge_id",   "index", "type", "label",
                                        "time", "timestamp", "ts",    "date", "year"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (name_is(name, names[i])) return true;
    return false;
}

typedef struct {
    int64_t line, cells, filled, numbers;
    const char *labels[2]; /* the source and the target, where they are text */
    bool names_ends;       /* it has a name for each */
} row_info;

static row_info examine(const table_rows *rows, const char *cell, tn_ints columns) {
    row_info row = {.line = rows->from.line, .cells = rows->count};
    bool named[ROLES + 1] = {0};
    for (int64_t i = 0; i < rows->count; i++, cell = table_next_cell(cell)) {
        cell_kind kind = cell_read(cell, '.', TN_F64, &(text_number){0});
        if (kind == CELL_TEXT) kind = cell_read(cell, ',', TN_F64, &(text_number){0});
        row.filled += kind != CELL_EMPTY;
        row.numbers += kind == CELL_NUMBER || kind == CELL_UNFIT;
        named[role_of(cell)] = true;
        for (int end = SOURCE; end <= TARGET && kind == CELL_TEXT; end++)
            if (i == (columns.count ? columns.values[end] : end)) row.labels[end] = cell;
    }
    row.names_ends = named[SOURCE] && named[TARGET];
    return row;
}

static bool has_label(const row_info *row) {
    return row->labels[SOURCE] || row->labels[TARGET];
}

/* Whether they share a node, and are not just one header twice. */
static bool share_label(const row_info *a, const row_info *b) {
    bool same[2][2];
    for (int i = 0; i < 2; i++)
        for (int k = 0; k < 2; k++)
            same[i][k] = a->labels[i] && b->labels[k] && strcmp(a->labels[i], b->labels[k]) == 0;
    return same[0][0] != same[1][1] || same[0][1] || same[1][0];
}

typedef struct {
    row_info first, second; /* the second's labels are only to be tested for NULL */
    bool recurs;            /* a label of the first row is a node of another */
    bool uncut;             /* the last row is one cell */
} opening;

static opening read_opening(tn_scope *s, text_lines text, const tn_load_options *o) {
    opening start = {0};
    table_rows rows = table_rows_open(s, text, (table_dialect){o->separator, .comment = o->comment});
    for (int i = 0; i < TABLE_SAMPLE_ROWS && table_rows_next(&rows); i++) {
        char *cells = i ? rows.cells : scope_scratch(s, rows.used, 1);
        if (!cells) break;
        row_info row = examine(&rows, i ? cells : memcpy(cells, rows.cells, rows.used), o->columns);
        if (i == 0) start.first = row;
        if (i == 1) start.second = row;
        start.recurs |= i && share_label(&start.first, &row);
        start.uncut = row.cells == 1;
    }
    table_rows_close(s, &rows);
    return start;
}

/* A table's rules would take a first edge between two words for the header. Returns 0 to leave it to them. */
static int64_t line_of_first_edge(tn_scope *s, const opening *start, const tn_load_options *o) {
    const row_info *first = &start->first, *second = &start->second;
    /* "0 1 2" among blanks is not the header that pandas gives to columns without names. */
    if (o->separator == ' ' && first->numbers == first->cells) return first->line;
    if (first->filled < 2) return 0; /* a title */
    if (!has_label(first) || (second->cells && second->cells != first->cells)) return 0;
    if (first->names_ends && !start->recurs) return 0; /* otherwise "u" and "v" may be nodes */
    if (start->recurs && !first->names_ends) return first->line;
    if (first->numbers && (has_label(second) || !second->cells)) return first->line;
    if (!first->numbers && !second->numbers && (o->renumber || !second->cells))
        tn_fail(s, TN_ERR_FORMAT,
                "line %" PRId64
                ": the row may be a header or an edge; set the option 'first_line' to %" PRId64
                " if it is a header, and to %" PRId64 " if the edges begin there",
                first->line, first->line + 1, first->line);
    return 0;
}

/* Returns how many of the roles have a column. */
static int64_t assign_roles(tn_scope *s, const table_layout *layout, int64_t places[ROLES]) {
    int64_t first = layout->first, found[ROLES + 1] = {0}, named[ROLES + 1] = {0};
    for (int64_t i = first; layout->names && i < layout->end; i++) {
        found[role_of(layout->names[i])]++;
        named[role_of(layout->names[i])] = i;
    }
    if (layout->names && layout->count > 2 && !*layout->names[first]) first++; /* pandas' index */
    for (int role = 0; role < ROLES; role++)
        places[role] = found[role] ? named[role] : first + role;
    int64_t count = layout->end - first;
    bool clear = found[SOURCE] < 2 && found[TARGET] < 2 && found[WEIGHT] < 2;
    if (clear && found[SOURCE] && found[TARGET] && found[WEIGHT]) return ROLES;
    clear &= places[SOURCE] != places[TARGET] && larger(places[SOURCE], places[TARGET]) == first + 1;
    for (int64_t i = first; layout->names && count == ROLES && i < layout->end; i++)
        clear &= !names_an_attribute(layout->names[i]);
    if (count < 2)
        tn_fail(s, TN_ERR_FORMAT,
                "line %" PRId64 ": an edge needs a source and a target, and the rows have one cell; see the "
                "options 'separator' and 'first_line'",
                layout->body.line);
    else if (count > ROLES || !clear || places[WEIGHT] != first + WEIGHT)
        tn_fail(s, TN_ERR_FORMAT,
                "line %" PRId64 ": it is not clear which of the %" PRId64
                " columns make an edge; list its source, "
                "its target and any weight, from 0, in the option 'columns'",
                layout->body.line, layout->count);
    return count;
}

static void choose_columns(tn_scope *s, tn_load_options *o, table_layout *layout) {
    int64_t *places = scope_scratch(s, ROLES, sizeof *places);
    bool *chosen = scope_scratch(s, layout->width, sizeof *chosen);
    int64_t count = chosen ? assign_roles(s, layout, places) : 0;
    if (!chosen || !scope_ok(s)) return;
    memset(chosen, 0, (size_t)layout->width * sizeof *chosen);
    for (int64_t role = 0; role < count; role++)
        chosen[places[role]] = true;
    if (count < layout->count) o->columns = (tn_ints){places, (size_t)count};
    layout->chosen = chosen;
    layout->order = places;
    layout->count = count;
}

bool edges_names_ends(const table_layout *layout) {
    return layout->names && role_of(layout->names[table_file_column(layout, SOURCE)]) == SOURCE &&
           role_of(layout->names[table_file_column(layout, TARGET)]) == TARGET;
}

table_layout edges_find_layout(tn_scope *s, tn_load_options *o, text_lines text) {
    const char separator = '\t'; /* is tried first, since ids may hold commas */
    bool given = o->separator;
    text_lines lines = table_chosen_lines(text, o);
    edges_erase_comments(s, lines, o); /* whose words might suggest another separator */
    o->separator = table_find_separator(s, o, separator, lines);
    opening start = read_opening(s, lines, o);
    if (start.uncut && !given && start.first.cells == 1) { /* unlike a table's text, ids have no blanks */
        o->separator = ' ';
        start = read_opening(s, lines, o);
    }
    if (!o->first_line) o->first_line = line_of_first_edge(s, &start, o);
    table_layout layout = table_find_layout(s, o, separator, text, true);
    if (scope_ok(s) && !o->columns.count) choose_columns(s, o, &layout);
    layout.edges = true;
    return layout;
}
#endif
