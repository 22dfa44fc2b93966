/* The text of casts, formulas and whole programs. */
#include "cuda/source.h"

#include "backend/complex_steps.h"

#include <stdio.h>

const char *source_type(tn_dtype dtype) {
    return dtype_table[dtype].c_type;
}

void source_add_cast(builder *text, const char *value, tn_dtype from, tn_dtype to) {
    const char *type = source_type(to), *from_name = tn_dtype_name(from), *to_name = tn_dtype_name(to);
    if (from == TN_BOOL || to == TN_BOOL)
        builder_add(text, "(%s)(%s != 0)", type, value);
    else if (dtype_is_half(to) && from != TN_F32)
        builder_add(text, "%s_from_f32(odd_from_%s(%s))", to_name, from_name, value);
    else if (dtype_is_half(to) || dtype_is_half(from) || (dtype_is_complex(to) && from != to))
        builder_add(text, "%s_from_%s(%s)", to_name, from_name, value);
    else if (dtype_is_float(from) && !dtype_is_float(to))
        builder_add(text, "saturate<%s>(%s)", type, value);
    else
        builder_add(text, "(%s)%s", type, value);
}

enum {
    FOR_BOOLS = TAKES_BOOLS,
    FOR_INTEGERS = TAKES_INTEGERS,
    FOR_BITS = TAKES_BITS,
    FOR_NUMBERS = TAKES_NUMBERS,
    FOR_ANYTHING = TAKES_ANYTHING,
    FOR_SIGNED = 1 << TN_KIND_SIGNED,
    FOR_UNSIGNED = 1 << TN_KIND_UNSIGNED,
    FOR_FLOATS = 1 << TN_KIND_FLOAT,
};

static const struct {
    uint8_t kind, operation, index, dtype_kinds;
    const char *text;
} formulas[] = {
#define FORMULA(name, kinds, formula) {STEP_APPLY, OP_##name, 0, FOR_##kinds, #formula},
#define PREDICATE(name, kinds, formula) {STEP_APPLY, OP_##name, 0, FOR_##kinds, #formula},
#define GRADIENT(name, by, reads, formula) {STEP_DERIVE, OP_##name, by, FOR_FLOATS, #formula},
#define PASSES_GRADIENT(name, by)
#include "backend/formulas.def"
};

/* A block that gives formulas.def the names that it expects. */
static void add_formula(builder *text, const program_step *step, int number, tn_dtype dtype) {
    static const char *const names[STEP_ARGUMENTS] = {"a", "b", "y", "dy"};
    builder_add(text,
                "0;\n#undef OWN\n#undef LIBM\n#define OWN(f) f##_%s\n#define LIBM(function) function%s\n",
                tn_dtype_name(dtype), dtype == TN_F32 ? "##f" : "");
    builder_add(text, "{ typedef %s T; typedef uint%d_t U;", source_type(dtype),
                dtype_size(dtype) == 8 ? 64 : 32);
    for (int k = 0; k < STEP_ARGUMENTS; k++)
        builder_add(text, " const T %s = v%d%s;", names[k], step->arguments[k],
                    dtype == TN_BOOL ? " != 0" : "");
    for (size_t i = 0; i < COUNT_OF(formulas); i++)
        if (formulas[i].kind == step->kind && formulas[i].operation == step->operation &&
            formulas[i].index == step->index && formulas[i].dtype_kinds >> tn_dtype_kind(dtype) & 1)
            builder_add(text, " v%d = (%s)(%s); }", number, source_type(step->dtype), formulas[i].text);
}

/* A call to a function of complex_maths.h. */
static void add_complex_step(builder *text, const program_step *step, tn_dtype dtype) {
    const operation_info *info = &operation_table[step->operation];
    builder_add(text, "%s_%s(v%d", tn_dtype_name(dtype), info->name, step->arguments[0]);
    if (info->operands == 2) builder_add(text, ", v%d", step->arguments[1]);
    builder_add(text, ")");
}

static void add_steps(builder *text, const program_key *p) {
    for (int i = 0, constants = 0; i < p->step_count; i++) {
        const program_step *step = &p->steps[i];
        const uint8_t *in = step->arguments;
        char first[8];
        snprintf(first, sizeof first, "v%d", in[0]);
        builder_add(text, "%s v%d = ", source_type(step->dtype), i);
        switch (step->kind) {
        case STEP_INPUT: builder_add(text, "in%d.lanes[lane]", step->index); break;
        case STEP_CONSTANT:
            builder_add(text, "from_bits<%s>(args.constants[%d])", source_type(step->dtype), constants++);
            break;
        case STEP_CAST: source_add_cast(text, first, p->steps[in[0]].dtype, step->dtype); break;
        case STEP_SELECT: builder_add(text, "v%d ? v%d : v%d", in[0], in[1], in[2]); break;
        default:
            if (step_is_complex(p->steps, step))
                add_complex_step(text, step, p->steps[in[0]].dtype);
            else
                add_formula(text, step, i, p->steps[in[0]].dtype);
        }
        builder_add(text, ";\n");
    }
}

static void add_loads(builder *text, const program_key *p) {
    for (const program_step *step = p->steps; step < p->steps + p->step_count; step++)
        if (step->kind == STEP_INPUT)
            builder_add(text, "const auto in%d = %s<%s>(at[%d]);\n", step->index,
                        p->splats >> step->index & 1 ? "splat" : "load", source_type(step->dtype),
                        step->index);
}

static void add_map(builder *text, const program_key *p) {
    builder_add(text, "static inline void evaluate(const arguments &args, char *const *at) {\n");
    add_loads(text, p);
    for (int k = 0; k < p->output_count; k++)
        builder_add(text, "pack<%s> out%d;\n", source_type(p->steps[p->results[k]].dtype), k);
    builder_add(text, "#pragma unroll\nfor (int lane = 0; lane < WIDTH; lane++) {\n");
    add_steps(text, p);
    for (int k = 0; k < p->output_count; k++)
        builder_add(text, "out%d.lanes[lane] = v%d;\n", k, p->results[k]);
    builder_add(text, "}\n");
    for (int k = 0; k < p->output_count; k++)
        builder_add(text, "store(at[%d], out%d);\n", p->input_count + k, k);
    builder_add(text, "}\n#include \"cuda/kernels/map.cu\"\n");
}

static void add_reduction(builder *text, const program_key *p) {
    tn_dtype carried = reduction_dtype(p->reduction, p->steps[p->results[0]].dtype);
    builder_add(text, "#define KEPT_RANK %d\n#define REDUCTION %d\ntypedef %s Total;\n", p->kept_rank,
                p->reduction, source_type(carried));
    builder_add(
        text,
        "static inline Total evaluate(const arguments &args, char *const *at) {\nconst int lane = 0;\n");
    add_loads(text, p);
    add_steps(text, p);
    builder_add(text, "return v%d;\n}\n#include \"cuda/kernels/reduce.cu\"\n", p->results[0]);
}

void source_of_program(builder *text, const void *key) {
    const program_key *p = key;
    int constants = 0;
    bool has_complex = false;
    for (int i = 0; i < p->step_count; i++) {
        constants += p->steps[i].kind == STEP_CONSTANT;
        has_complex |= dtype_is_complex(p->steps[i].dtype);
    }
    builder_add(
        text,
        "#define OPERANDS %d\n#define CONSTANTS %d\n#define RANK %d\n#define WIDTH %d\n#define COUNT %s\n",
        p->input_count + p->output_count, constants, p->rank, p->width,
        p->wide_counts ? "uint64_t" : "uint32_t");
    builder_add(text, "#include \"cuda/kernels/program.cuh\"\n");
    if (has_complex) builder_add(text, "#include \"backend/complex_maths.h\"\n");
    (p->kept_rank ? add_reduction : add_map)(text, p);
}
