/* The command line's options. */
#include "command.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

static const struct {
    char letter;
    const char *name, *value, *help;
} table[] = {
    {'j', "json", NULL, "print JSON"},
    {'s', "slice", "INDEX", "take a part, as in NumPy: '0, 2:5, ...'"},
    {'A', "all", NULL, "print every element, however many"},
    {'r', "rtol", "NUMBER", "the tolerance relative to B (default 0)"},
    {'a', "atol", "NUMBER", "the absolute tolerance (default 0)"},
    {'o', "output", "FILE", "where the result goes; also -o"},
    {'b', "batch-size", "NUMBER", "run this many samples at a time (default: all at once)"},
    {'K', "keep", "NAME", "leave out a model's other outputs; may be repeated"},
    {'P', "profile", NULL, "print the time that each operator of an ONNX model takes"},
    {'H', "chat", NULL, "answer PROMPT, or with none hold a conversation"},
    {'Y', "system", "TEXT", "the chat's system prompt (default: the model's)"},
    {'W', "no-thinking", NULL, "have Qwen 3 answer without reasoning first"},
    {'M', "max-tokens", "NUMBER", "the most tokens in a reply (default: no limit)"},
    {'T', "temperature", "NUMBER", "0 always takes the likeliest token (default 0.7)"},
    {'U', "top-k", "NUMBER", "draw from this many of the likeliest (default 0: all)"},
    {'L', "top-p", "SHARE", "draw from the likeliest that hold this, 0 to 1 (default 1)"},
    {'N', "min-p", "SHARE", "drop tokens under this times the likeliest, 0 to 1 (default 0.05)"},
    {'E', "seed", "NUMBER", "the same seed gives the same text (default: from the clock)"},
    {'z', "compress", NULL, "deflate a .npz"},
    {'q', "quantize", "ENCODING", "quantise matrices to q8_0, q5_1, q5_0, q4_1 or q4_0"},
    {'D', "dense", NULL, "make a sparse matrix dense"},
    {'S', "sparse", NULL, "make a dense matrix sparse"},
    {'B', "table", NULL, "read named columns, even from a CSV file of only numbers"},
    {'X', "text-columns", "LIST", "CSV: these columns, from 0, are text; implies --table"},
    {'k', "skip-unsupported", NULL, "pass over members of a dtype or encoding that Tenon lacks"},
    {'t', "dtype", "DTYPE", "convert to a dtype, such as bool, i32, u8, bf16, f32 or c64"},
    {'f', "format", "NAME", "read as npy, npz, safetensors, gguf, mtx, idx, csv, tsv or edges"},
    {'m', "memory-cap", "BYTES", "such as 500M or 8G (default: the machine's memory)"},
    {'p', "separator", "CHARACTER", "CSV: the separator of cells; also 'tab' or 'space'"},
    {'d', "decimal", "MARK", "CSV: '.' or ','"},
    {'l', "first-line", "NUMBER", "CSV: the line, from 1, at which the data begin"},
    {'Z', "last-line", "NUMBER", "CSV: the line at which the data end"},
    {'c', "columns", "LIST", "CSV: read only these columns, from 0: '1,2,5'"},
    {'n', "text-as-nan", NULL, "CSV: read a cell of text as NaN"},
    {'e', "empty-rows", "WHAT", "CSV: 'keep' rows of empty cells as NaN, or 'drop' them"},
    {'C', "comment", "CHARACTER", "CSV: the one mark that starts a comment"},
    {'u', "undirected", NULL, "edge list: store each edge both ways"},
    {'O', "nodes", "NUMBER", "edge list: how many there are (default: the highest id plus 1)"},
    {'R', "renumber", NULL, "edge list: number the nodes in the order of their ids, of any kind"},
    {'I', "ids", "FILE", "edge list: --renumber, and save each node's id here"},
    {'h', "help", NULL, "print this help"},
};
enum { OPTION_COUNT = sizeof table / sizeof *table };

static bool applies(const command *c, char letter) {
    return strchr(c->reads_no_arrays ? "mh" : "tfmpdlZcneCuORh", letter) || strchr(c->options, letter);
}

void print_options(const command *c) {
    puts("Options:");
    for (size_t i = 0; i < OPTION_COUNT; i++)
        if (applies(c, table[i].letter))
            printf("  --%s %-*s%s\n", table[i].name, 21 - (int)strlen(table[i].name),
                   table[i].value ? table[i].value : "", table[i].help);
}

/* Each of these says whether the text was good. */

static bool parse_magnitude(const char *text, double *value) {
    char *end;
    *value = strtod(text, &end);
    return end > text && !*end && *value >= 0 && isfinite(*value);
}

static bool parse_bytes(const char *text, size_t *bytes) {
    static const char units[] = "KkMmGgTt";
    char *end;
    double value = strtod(text, &end);
    const char *unit = *end ? strchr(units, *end) : NULL;
    if (unit) value = ldexp(value, 10 * (int)(1 + (unit - units) / 2));
    if (!(value >= 1 && value < 0x1p63) || end[unit != NULL]) return false;
    *bytes = (size_t)value;
    return true;
}

static bool parse_format(const char *text, tn_file_format *format) {
    static const char *const names[] = {
        [TN_FILE_NPY] = "npy",     [TN_FILE_NPZ] = "npz",   [TN_FILE_SAFETENSORS] = "safetensors",
        [TN_FILE_MTX] = "mtx",     [TN_FILE_IDX] = "idx",   [TN_FILE_CSV] = "csv",
        [TN_FILE_TSV] = "tsv",     [TN_FILE_GGUF] = "gguf", [TN_FILE_SAFETENSORS_INDEX] = "safetensors.index",
        [TN_FILE_EDGES] = "edges",
    };
    for (*format = TN_FILE_NPY; *format <= TN_FILE_EDGES; ++*format)
        if (strcasecmp(text, names[*format]) == 0) return true;
    return false;
}

static bool parse_character(const char *text, char *character) {
    if (strcasecmp(text, "tab") == 0 || strcmp(text, "\\t") == 0) text = "\t";
    if (strcasecmp(text, "space") == 0) text = " ";
    *character = *text;
    return strlen(text) == 1;
}

static bool parse_count(const char *text, int64_t *value) {
    char *end;
    *value = strtoll(text, &end, 10);
    return end > text && !*end && *value >= 0;
}

static bool parse_positive(const char *text, int64_t *value) {
    return parse_count(text, value) && *value > 0;
}

static bool parse_seed(const char *text, uint64_t *seed) {
    errno = 0;
    *seed = strtoull(text, NULL, 10);
    return *text && !text[strspn(text, "0123456789")] && !errno;
}

static bool parse_columns(tn_scope *s, const char *text, tn_ints *columns) {
    int64_t *values = items_of(s, strlen(text) + 1, sizeof *values);
    *columns = (tn_ints){values, 0};
    for (char *end; values; text = end + 1) {
        values[columns->count++] = strtoll(text, &end, 10);
        if (end == text || *end != ',') return end > text && !*end;
    }
    return false;
}

static bool set_option(tn_scope *s, request *r, char letter, const char *value) {
    switch (letter) {
    case 'j': r->json = true; break;
    case 's': r->slice = value; break;
    case 'A': r->all = true; break;
    case 'o': r->output = value; break;
    case 'K': r->kept[r->kept_count++] = value; break;
    case 'b': return parse_positive(value, &r->batch_size);
    case 'P': r->profile = true; break;
    case 'H': r->chat = true; break;
    case 'Y': r->system = value; break;
    case 'W': r->no_thinking = true; break;
    case 'M': return parse_positive(value, &r->max_tokens);
    case 'T': return parse_magnitude(value, &r->sampling.temperature);
    case 'U': return parse_count(value, &r->sampling.top_k);
    case 'L': return parse_magnitude(value, &r->sampling.top_p) && r->sampling.top_p <= 1;
    case 'N': return parse_magnitude(value, &r->sampling.min_p) && r->sampling.min_p <= 1;
    case 'E': return parse_seed(value, &r->seed);
    case 'z': r->compress = true; break;
    case 'q': r->quantize = tn_encoding_from_name(value); return r->quantize > TN_PACKED;
    case 'D': r->dense = true; break;
    case 'S': r->sparse = true; break;
    case 'k': r->load.skip_unsupported = true; break;
    case 'n': r->load.text_as_nan = true; break;
    case 'e':
        r->load.empty_rows = strcmp(value, "keep") == 0 ? TN_EMPTY_ROWS_KEEP : TN_EMPTY_ROWS_DROP;
        return strcmp(value, "keep") == 0 || strcmp(value, "drop") == 0;
    case 'h': r->help = true; break;
    case 'r': return parse_magnitude(value, &r->rtol);
    case 'a': return parse_magnitude(value, &r->atol);
    case 't': r->load.dtype = tn_dtype_from_name(value); return r->load.dtype;
    case 'f': return parse_format(value, &r->load.format);
    case 'm': return parse_bytes(value, &r->scope.memory_cap);
    case 'p': return parse_character(value, &r->load.separator);
    case 'd': return parse_character(value, &r->load.decimal);
    case 'C': return parse_character(value, &r->load.comment);
    case 'l': return parse_positive(value, &r->load.first_line);
    case 'Z': return parse_positive(value, &r->load.last_line);
    case 'u': r->load.undirected = true; break;
    case 'O': return parse_positive(value, &r->load.nodes);
    case 'R': r->load.renumber = true; break;
    case 'I':
        r->ids = value;
        r->load.renumber = true;
        break;
    case 'B': r->table = true; break;
    case 'X': r->table = true; return parse_columns(s, value, &r->load.text_columns);
    default: return parse_columns(s, value, &r->load.columns);
    }
    return true;
}

/* getopt_long takes any unique prefix of a name, which a later option could make ambiguous. */
static bool is_abbreviated(const char *argument, const char *name) {
    return strncmp(argument, "--", 2) == 0 && strcspn(argument + 2, "=") < strlen(name);
}

static void take_option(tn_scope *s, const command *c, request *r, int letter, const char *argument) {
    size_t i = 0;
    while (i < OPTION_COUNT && table[i].letter != letter)
        i++;
    if (letter == ':')
        tn_fail(s, TN_ERR_ARGUMENT, "%s needs a value", argument);
    else if (i == OPTION_COUNT || is_abbreviated(argument, table[i].name))
        tn_fail(s, TN_ERR_ARGUMENT,
                "%s has no option '%s'; see 'tenon %s --help', or put '--' before an operand that starts "
                "with '-'",
                c->name, argument, c->name);
    else if (!applies(c, table[i].letter))
        tn_fail(s, TN_ERR_ARGUMENT, "%s has no option --%s; see 'tenon %s --help'", c->name, table[i].name,
                c->name);
    else if (!set_option(s, r, table[i].letter, optarg))
        tn_fail(s, TN_ERR_ARGUMENT, "--%s cannot be '%s' (%s)", table[i].name, optarg, table[i].help);
}

request parse_request(tn_scope *s, const command *c, int count, char **arguments) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    request r = {
        .sampling = *TN_OPTIONS(tn_sample_options, .temperature = 0.7, .min_p = 0.05),
        .seed = (uint64_t)(now.tv_sec ^ now.tv_nsec),
        .load = {.size = sizeof r.load, .progress = progress_bar, .map = true},
        .scope = {.size = sizeof r.scope, .memory_cap = os_physical_memory()},
        .operands = arguments + 1,
        .kept = (const char **)items_of(s, (size_t)count, sizeof(char *)),
    };
    if (!r.kept) return r;
    struct option options[OPTION_COUNT + 1] = {0};
    for (size_t i = 0; i < OPTION_COUNT; i++)
        options[i] = (struct option){table[i].name, table[i].value ? required_argument : no_argument, NULL,
                                     table[i].letter};
    /* The leading '-' has operands come in order, under the letter 1, to be gathered in place. */
    for (int letter, next = 1; (letter = getopt_long(count, arguments, "-:ho:", options, NULL)) != -1;
         next = optind) {
        if (letter == 1)
            r.operands[r.count++] = optarg;
        else
            take_option(s, c, &r, letter, arguments[next]);
    }
    while (optind < count)
        r.operands[r.count++] = arguments[optind++];
    if (r.load.undirected || r.load.nodes || r.load.renumber) {
        if (r.load.format && r.load.format != TN_FILE_EDGES)
            tn_fail(s, TN_ERR_ARGUMENT, "--undirected, --nodes, --renumber and --ids are for --format edges");
        r.load.format = TN_FILE_EDGES;
    }
    if (!r.help && (r.count < c->fewest || r.count > c->most))
        tn_fail(s, TN_ERR_ARGUMENT, "usage: tenon %s [OPTION]... %s", c->name, c->operands);
    return r;
}
