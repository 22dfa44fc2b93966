/* tenon plot: a heat map with its scale, or a sparse matrix's pattern. */
#include "picture.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum {
    LONGEST_SIDE = 800,
    SHORTEST_SIDE = 32,
    LARGEST_CELL = 64, /* of the map, in pixels */
    MARGIN = 16,
    SCALE_WIDTH = 20,
    SHORTEST_SCALE = 160,
    SCALE_TICKS = 5,
    SCALE_LETTERS = 14,
    STOPS = 5,
};

static const colour INK = {40, 40, 40}, NOT_FINITE = {255, 0, 200};
static const colour one_way[STOPS] = {
    {20, 16, 70}, {44, 80, 150}, {30, 150, 140}, {130, 205, 90}, {252, 240, 120}};
static const colour about_zero[STOPS] = {
    {20, 50, 130}, {110, 160, 215}, {247, 247, 245}, {235, 140, 105}, {150, 20, 35}};
static const colour density[STOPS] = {
    {110, 140, 200}, {80, 110, 180}, {50, 80, 155}, {30, 50, 120}, {10, 20, 70}};

/* An axis of the matrix, in cells of one or more elements. */
typedef struct {
    int64_t size, per_cell, cells, pixels; /* `pixels` is for each cell */
} ruler;

typedef struct {
    ruler down, across;
    double *values; /* of each cell: the mean of its elements, or the number of its entries */
    int64_t left, top, width, height;
} map;

static ruler ruler_for(int64_t size, int64_t longest) {
    ruler r = {.size = size, .per_cell = (size - 1) / LONGEST_SIDE + 1};
    r.cells = (size - 1) / r.per_cell + 1;
    r.pixels = LONGEST_SIDE / (longest > LONGEST_SIDE ? LONGEST_SIDE : longest);
    if (r.pixels > LARGEST_CELL) r.pixels = LARGEST_CELL;
    if (r.pixels * r.cells < SHORTEST_SIDE) r.pixels = (SHORTEST_SIDE - 1) / r.cells + 1;
    return r;
}

static label integer_label(int64_t value) {
    label result;
    snprintf(result.text, sizeof result.text, "%" PRId64, value);
    return result;
}

static int64_t width_of(label text) {
    return LETTER_WIDTH * (int64_t)strlen(text.text);
}

static map map_for(tn_scope *s, int64_t rows, int64_t columns) {
    int64_t longest = rows > columns ? rows : columns;
    map m = {.down = ruler_for(rows, longest), .across = ruler_for(columns, longest)};
    m.values = tn_data_mut(s, tn_zeros(s, TN_F64, TN_SHAPE(m.down.cells, m.across.cells)), TN_F64);
    m.left = MARGIN + width_of(integer_label(rows - 1)) + MARGIN / 2;
    m.top = MARGIN + LETTER_HEIGHT + MARGIN / 2;
    m.width = m.across.cells * m.across.pixels;
    m.height = m.down.cells * m.down.pixels;
    return m;
}

static int64_t elements_in(const ruler *r, int64_t cell) {
    return cell + 1 < r->cells ? r->per_cell : r->size - cell * r->per_cell;
}

/* One NaN or infinity spoils its whole cell, and so is never hidden. */
static void average_elements(tn_scope *s, map *m, tn_tensor *vector) {
    tn_mark mark = tn_scope_mark(s);
    for (int64_t first = 0; first < tn_count(vector); first += PIECE) {
        tn_tensor *piece = tn_contiguous(s, tn_astype(s, piece_at(s, vector, first), TN_F64));
        const double *x = tn_data(s, piece, TN_F64);
        for (int64_t i = 0, count = x ? tn_count(piece) : 0; i < count; i++) {
            int64_t row = (first + i) / m->across.size / m->down.per_cell;
            int64_t column = (first + i) % m->across.size / m->across.per_cell;
            m->values[row * m->across.cells + column] +=
                x[i] / (double)(elements_in(&m->down, row) * elements_in(&m->across, column));
        }
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

static void count_entries(tn_scope *s, map *m, tn_sparse *a) {
    const int64_t *rows =
        tn_data(s, tn_contiguous(s, tn_astype(s, tn_sparse_row_indices(s, a), TN_I64)), TN_I64);
    const int64_t *columns =
        tn_data(s, tn_contiguous(s, tn_astype(s, tn_sparse_column_indices(s, a), TN_I64)), TN_I64);
    for (int64_t k = 0; columns && k < tn_sparse_count(a); k++)
        m->values[rows[k] / m->down.per_cell * m->across.cells + columns[k] / m->across.per_cell]++;
}

typedef struct {
    const colour *stops;
    double low, high;
    bool all_finite;
} scale;

static scale scale_for(const map *m) {
    scale k = {one_way, INFINITY, -INFINITY, true};
    for (int64_t i = 0; i < m->down.cells * m->across.cells; i++) {
        k.all_finite &= isfinite(m->values[i]);
        if (!isfinite(m->values[i])) continue;
        k.low = fmin(k.low, m->values[i]);
        k.high = fmax(k.high, m->values[i]);
    }
    if (k.low > k.high) k.low = k.high = 0;
    if (k.low < 0 && k.high > 0)
        k = (scale){about_zero, -fmax(k.high, -k.low), fmax(k.high, -k.low), k.all_finite};
    return k;
}

static colour colour_at(const colour *stops, double share) {
    double place = share * (STOPS - 1);
    int below = (int)fmin(place, STOPS - 2);
    colour a = stops[below], b = stops[below + 1];
    place -= below;
    return (colour){(uint8_t)(a.red + place * (b.red - a.red)),
                    (uint8_t)(a.green + place * (b.green - a.green)),
                    (uint8_t)(a.blue + place * (b.blue - a.blue))};
}

/* Halving first keeps the widest range from overflowing. */
static double share_of(const scale *k, double value) {
    double range = k->high / 2 - k->low / 2;
    return range > 0 ? (value / 2 - k->low / 2) / range : 1;
}

static void draw_map(picture *p, const map *m, const scale *k, bool pattern) {
    picture_fill(p, m->left - 1, m->top - 1, m->width + 2, m->height + 2, INK);
    for (int64_t row = 0; row < m->down.cells; row++)
        for (int64_t column = 0; column < m->across.cells; column++) {
            double value = m->values[row * m->across.cells + column];
            colour c = isfinite(value) ? colour_at(k->stops, share_of(k, value)) : NOT_FINITE;
            picture_fill(p, m->left + column * m->across.pixels, m->top + row * m->down.pixels,
                         m->across.pixels, m->down.pixels,
                         pattern && value == 0 ? (colour){255, 255, 255} : c);
        }
    label last_row = integer_label(m->down.size - 1), last_column = integer_label(m->across.size - 1);
    picture_write(p, m->left - MARGIN / 2 - LETTER_WIDTH, m->top, "0", INK);
    picture_write(p, m->left, MARGIN, "0", INK);
    if (m->down.size > 1)
        picture_write(p, m->left - MARGIN / 2 - width_of(last_row), m->top + m->height - LETTER_HEIGHT,
                      last_row.text, INK);
    if (m->across.size > 1)
        picture_write(p, m->left + m->width - width_of(last_column), MARGIN, last_column.text, INK);
}

static void draw_scale(picture *p, int64_t left, int64_t top, int64_t height, const scale *k) {
    int64_t text_left = left + SCALE_WIDTH + MARGIN * 3 / 4;
    picture_fill(p, left - 1, top - 1, SCALE_WIDTH + 2, height + 2, INK);
    for (int64_t y = 0; y < height; y++)
        picture_fill(p, left, top + y, SCALE_WIDTH, 1,
                     colour_at(k->stops, k->low < k->high ? 1 - (double)y / (double)(height - 1) : 1));
    /* Enough digits to tell the ticks apart. */
    double spread = (k->high - k->low) / fmax(fabs(k->low), fabs(k->high));
    int digits = spread > 0 ? (int)fmin(7, 3 + fmax(0, -log10(spread))) : 7;
    for (int tick = 0; tick < (k->low < k->high ? SCALE_TICKS : 1); tick++) {
        double share = (double)tick / (SCALE_TICKS - 1);
        int64_t y = top + (int64_t)(share * (double)(height - 1));
        label text;
        snprintf(text.text, sizeof text.text, "%.*g", digits, k->high * (1 - share) + k->low * share);
        picture_fill(p, left + SCALE_WIDTH, y, MARGIN / 3, 1, INK);
        picture_write(p, text_left, y - LETTER_HEIGHT / 2, text.text, INK);
    }
    if (k->all_finite) return;
    picture_fill(p, left, top + height + MARGIN, SCALE_WIDTH, LETTER_HEIGHT, NOT_FINITE);
    picture_write(p, text_left, top + height + MARGIN, "nan inf", INK);
}

static picture draw_heat_map(tn_scope *s, tn_tensor *t) {
    t = tn_rank(t) > 2 ? tn_squeeze(s, t, TN_ALL_AXES) : t;
    int64_t rows = tn_rank(t) < 2 ? 1 : tn_dim(s, t, 0);
    if (tn_error(s)) return (picture){0};
    map m = map_for(s, rows, tn_count(t) / rows);
    if (!m.values) return (picture){0};
    average_elements(s, &m, array_values(s, (array){.dense = t}));
    scale k = scale_for(&m);
    int64_t scale_left = m.left + m.width + 2 * MARGIN;
    int64_t height = m.height < SHORTEST_SCALE ? SHORTEST_SCALE : m.height;
    picture p = picture_new(s, scale_left + SCALE_WIDTH + MARGIN + SCALE_LETTERS * LETTER_WIDTH,
                            m.top + height + MARGIN + (k.all_finite ? 0 : LETTER_HEIGHT + MARGIN));
    draw_map(&p, &m, &k, false);
    draw_scale(&p, scale_left, m.top, height, &k);
    return p;
}

static picture draw_pattern(tn_scope *s, tn_sparse *a) {
    map m = map_for(s, tn_sparse_shape(a).values[0], tn_sparse_shape(a).values[1]);
    if (!m.values) return (picture){0};
    count_entries(s, &m, a);
    scale k = scale_for(&m);
    k.stops = density;
    picture p = picture_new(s, m.left + m.width + MARGIN, m.top + m.height + MARGIN);
    draw_map(&p, &m, &k, true);
    return p;
}

static int run(tn_scope *s, const request *r) {
    const char *suffix = r->output ? strrchr(r->output, '.') : NULL;
    if (!suffix || strcasecmp(suffix, ".png") != 0)
        tn_fail(s, TN_ERR_ARGUMENT, "plot needs -o and a name that ends in .png");
    array a = read_one(s, r->operands[0], r->count == 2 ? r->operands[1] : NULL, &r->load);
    a = slice_array(s, r->dense ? (array){.dense = array_dense(s, a)} : a, r->slice);
    tn_ints shape = array_shape(a);
    for (size_t axis = 0; axis < shape.count; axis++)
        if (shape.values[axis] == 0)
            tn_fail(s, TN_ERR_SHAPE, "there is nothing to plot: the shape is %s", ints_label(shape).text);
    if (tn_error(s)) return TROUBLE;
    picture p = a.sparse ? draw_pattern(s, a.sparse) : draw_heat_map(s, a.dense);
    picture_save(s, &p, r->output);
    return FINE;
}

const command plot_command = {
    .name = "plot",
    .operands = "FILE [NAME] -o OUT.png",
    .summary = "Draw a tensor as a heat map, or a sparse matrix's pattern.",
    .fewest = 1,
    .most = 2,
    .options = "osD",
    .details = "The first axis runs down and all the others across. Past 800 on a side, a pixel\n"
               "shows the mean of a block, or for a pattern is darker the more entries it has.\n",
    .examples = "  tenon plot model.safetensors fc1.weight -o fc1.png\n"
                "  tenon plot t10k-images-idx3-ubyte.gz --slice 0 -o digit.png\n  tenon plot graph.mtx -o "
                "pattern.png\n",
    .run = run,
};
