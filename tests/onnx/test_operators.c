/* Every ONNX operator that is more than one public call: its gradient, and its answer to what is spoilt. */
#include "onnx/nodes.h"
#include "support/faults.h"
#include "support/system.h"

/* Nodes whose first output has a gradient by each input that is written without a dtype. */
static const char *const smooth[] = {
    "Div [2,3] [3]",
    "Pow [2,3] f32[]=3",
    "Mod [2] f64[]=0.7 fmod=1",
    "Mean [2] [2] [1]",
    "Max [2] [2]",
    "Clip [4] - f64[]=0.5",
    "Clip@9 [4] min=0.3 max=0.6",
    "Where bool[2] [2] []",
    "Erf [2]",
    "Cast [2] to=11",
    "CastLike [2] f64[1]",
    "Gelu [2] approximate=tanh",
    "PRelu [2]=-1,1 [1]",
    "Selu [2]=-1,800 alpha=1.5 gamma=2.0",
    "Celu [2]=-1,1 alpha=2.0",
    "Mish [2]",
    "Shrink [3] lambd=0.3 bias=0.1",
    "GeGLU [2] [2]",
    "SwiGLU [2] [2] alpha=2.0",
    "Softmax@11 [2,3,2] axis=1",
    "LogSoftmax [2,3] axis=0",
    "Dropout [4] f32[]=0.5 bool[]=1 seed=3 >2",
    "OneHot i64[3] i64[]=3 [2] axis=0",
    "Reshape [2,3,2] i64[2]=0,-1 allowzero=0",
    "Flatten [2,3,2] axis=2",
    "Squeeze [2,1] i64[1]=1",
    "Unsqueeze@11 [2] axes=[0,2]",
    "Transpose [2,3,1] perm=[2,0,1]",
    "Expand [2,1] i64[3]=2,1,3",
    "Tile [2,1] i64[2]=2,3",
    "DepthToSpace [1,4,1,2] blocksize=2 mode=CRD",
    "SpaceToDepth [1,1,2,4] blocksize=2",
    "Concat [2,1] [2,2] axis=1",
    "Concat [1,2,2,2] [1,1,2,2] axis=1",
    "Split [5] i64[2]=2,3 axis=0 >2",
    "Split [5] num_outputs=3 >3",
    "Slice [4,3] i64[2]=3,0 i64[2]=0,2 i64[2]=0,1 i64[2]=-2,1",
    "Pad [2,3] i64[2]=-1,2 f64[]=1 i64[1]=1",
    "Pad@10 [2,3] pads=[1,0,0,2] mode=reflect",
    "CenterCropPad [4,2] i64[2]=3,5 axes=[0,1]",
    "Trilu [2,3] i64[]=1 upper=0",
    "Gather [2,3] i64[2,2] axis=1",
    "GatherElements [2,3] i64[3,2] axis=0",
    "GatherND [2,2,3] i64[2,1] batch_dims=1",
    "ScatterElements [3,2] i64[4,1] [4,1] axis=0 reduction=mul",
    "ScatterND [3,2] i64[2,1]=2,0 [2,2]",
    "ScatterND [3] i64[4,1] [4] reduction=mean",
    "TensorScatter [2,3,2] [2,2,2] i64[2]=2,0 axis=1 mode=circular",
    "Compress [3,2] bool[3]=1,0,1 axis=0",
    "ReverseSequence [3,2] i64[2]=2,3 batch_axis=1 time_axis=0",
    "ReduceL2 [2,3] i64[1]=1 keepdims=0",
    "ReduceSumSquare [2,3] i64[1]=1",
    "ReduceLogSum [2,3] i64[1]=0",
    "ReduceLogSumExp [2,3]",
    "ReduceMax@11 [2,3] axes=[0]",
    "ReduceMean [2,3] noop_with_empty_axes=1",
    "CumSum [2,3] i64[]=1 exclusive=1 reverse=1",
    "LogCumSumExp [2,5] axis=1",
    "TopK [2,3] i64[1]=2 axis=1 largest=0 >2",
    "Unique [3,3] axis=0 sorted=0 >4",
    "MatMul [2,3] [3,2]",
    "Gemm [3,2] [2,3] [2] transA=1 transB=1 alpha=2.0 beta=0.5",
    "GroupedMatMul [2,3] [2,3,2] i64[2,2] [2,2] transB=0",
    "Det [2,3,3]",
    "Einsum [2,3,3] [2,3,2] [2] equation=bii,...ij,j->j...",
    "Conv [1,2,5] [2,1,2] [2] group=2 strides=[2] auto_pad=SAME_LOWER",
    "Conv [1,2,3,4] [2,2,2,2] [2] kernel_shape=[2,2] pads=[1,0,0,1] dilations=[1,2]",
    "Conv [1,1,3,2,2] [2,1,2,1,2] pads=[1,0,0,0,1,0] strides=[2,1,1]",
    "ConvTranspose [1,2,3] [2,1,2] [1] strides=[2] output_padding=[1]",
    "ConvTranspose [1,2,2,2] [2,1,3,3] strides=[2,2] output_shape=[4,6] group=2",
    "ConvTranspose [1,1,2,2,2] [1,2,2,1,2] [2] pads=[1,0,0,0,0,1] dilations=[2,1,1]",
    "Col2Im [1,4,4] i64[2]=3,3 i64[2]=2,2 strides=[1,2] pads=[0,1,0,0]",
    "CausalConvWithState [1,2,3] [2,1,2] [2] [1,2,2] dilation=2 activation=silu >2",
    "DeformConv [1,2,3,2] [2,2,2,2] [1,8,2,1] [2] [1,4,2,1] group=1 offset_group=1 strides=[1,1]",
    "MaxPool [1,2,3,4] kernel_shape=[2,2] strides=[2,2] pads=[0,1,0,0] ceil_mode=1",
    "MaxPool [1,1,3,4] kernel_shape=[2,2] dilations=[1,2] storage_order=1 >2",
    "AveragePool [1,1,3,2,3] kernel_shape=[2,1,2] auto_pad=SAME_UPPER count_include_pad=1",
    "AveragePool [1,1,2,3] kernel_shape=[3,2] strides=[2,1]",
    "MaxRoiPool [1,2,3,4] f32[1,5]=0,1,0,5,2 pooled_shape=[2,2] spatial_scale=1.0",
    "LpPool [1,2,4] kernel_shape=[2] p=3",
    "GlobalAveragePool [1,2,2,3]",
    "GlobalLpPool [1,2,3] p=2",
    "MaxUnpool [1,1,2] i64[1,1,2]=1,2 i64[3]=1,1,5 kernel_shape=[2] strides=[2]",
    "LayerNormalization [2,3] [3] [3] axis=1 epsilon=0.1 >3",
    "LayerNormalization [2,2,3] [1,3] axis=1",
    "RMSNormalization [2,3] [3] axis=-1",
    "BatchNormalization [2,2,1,3] [2] [2] f64[2] f64[2]",
    "BatchNormalization [3,2] [2] [2] f64[2] f64[2] training_mode=1 momentum=0.5 >3",
    "InstanceNormalization [1,2,3] [2] [2]",
    "GroupNormalization@18 [1,4,2] [2] [2] num_groups=2",
    "MeanVarianceNormalization [2,3] axes=[1]",
    "LpNormalization [2,3] p=1 axis=0",
    "LRN [1,4,2] size=2 alpha=0.5",
    "NegativeLogLikelihoodLoss [3,2] i64[3] [2] reduction=sum",
    "SoftmaxCrossEntropyLoss [3,2,2] i64[3,2] [2] ignore_index=5 reduction=mean >2",
    "Resize [1,2,2,3] - f32[4]=1,1,1.5,2 mode=cubic cubic_coeff_a=-0.5 exclude_outside=1",
    ("Resize [4,3] f32[2]=0.2,0.9 - i64[1]=2 axes=[0] mode=linear "
     "coordinate_transformation_mode=tf_crop_and_resize"),
    "Resize [4,3] - - i64[2]=2,2 mode=linear antialias=1 keep_aspect_ratio_policy=not_larger",
    "Resize [3] - f32[1]=1.5 mode=linear coordinate_transformation_mode=half_pixel_symmetric",
    "Upsample@7 [2,2] scales=[1.0,2.0]",
    "GridSample [1,2,3,2] [1,2,1,2] mode=cubic padding_mode=reflection align_corners=1",
    "AffineGrid [1,2,3] i64[4]=1,1,2,2 align_corners=0",
    ("RoiAlign [2,1,3,3] f64[1,4]=0.2,0.4,2,3 i64[1] output_height=2 output_width=1 sampling_ratio=0 "
     "spatial_scale=1.0"),
    "DFT [1,3,2] i64[]=4 i64[]=1 inverse=1 onesided=1",
    "DFT [1,66,1]",
    "STFT [1,6,1] i64[]=2 [4] i64[]=4",
    "RNN [2,1,2] [1,2,2] [1,2,2] activations=[Elu] activation_alpha=[0.5] layout=1 hidden_size=2 >2",
    "GRU [2,2,1] [2,3,1] [2,3,1] [2,6] i32[2]=1,2 [2,2,1] direction=bidirectional linear_before_reset=1",
    "LSTM [2,1,1] [1,4,1] [1,4,1] [1,8] >3",
    "LSTM [2,1,1] [1,4,1] [1,4,1] [1,8] - [1,1,1] [1,1,1] [1,3] clip=9.0 >3",
    "Attention [1,2,4] [1,2,2] [1,2,2] [2,2] [1,1,1,2] [1,1,1,2] q_num_heads=2 kv_num_heads=1 is_causal=1 >3",
    ("Attention [1,2,2,2] [1,1,3,2] [1,1,3,2] - - - i64[1]=2 softcap=2.0 left_window_size=1 "
     "qk_matmul_output_mode=2 >4"),
    "RotaryEmbedding [1,2,6] [2,1] [2,1] i64[1,2] num_heads=2 rotary_embedding_dim=2 interleaved=1",
    ("LinearAttention [1,2,4] [1,2,2] [1,2,2] [1,1,2,2] [1,2,1] [1,2,1] q_num_heads=2 kv_num_heads=1 "
     "v_num_heads=0 >3")};

static const char *const others[] = {
    "Div i32[2]=-7,7 i32[]=2",
    "Pow i32[2]=-1,2 i64[]=-3",
    "BitShift u8[2] u8[2] direction=LEFT",
    "BitCast [2] to=6",
    "IsInf [2] detect_negative=0",
    "Hardmax [2,3] axis=0",
    "Constant value_ints=[1,2]",
    "ConstantOfShape i64[2]=2,3",
    "Range i64[]=1 i64[]=7 i64[]=2",
    "Range []=1 []=2 []=0.25",
    "EyeLike [2,3] k=1 dtype=6",
    "RandomNormal shape=[2,2] seed=1.0 scale=2.0",
    "Bernoulli [3] seed=1.0",
    "Multinomial [2,3] sample_size=2 seed=1.0",
    "Shape [2,3,1] start=-2 end=2",
    "Size [2,3]",
    "NonZero bool[2,3]",
    "ArgMax [2,3] axis=1 select_last_index=1",
    "NonMaxSuppression [1,3,4] [1,2,3] i64[1]=2 [1] [1] center_point_box=1",
    "DFT [1,67,2]",
    "MelWeightMatrix i64[]=2 i64[]=8 i64[]=800 []=0 []=400",
    "HannWindow i64[]=4 periodic=0",
    "QuantizeLinear [2,3] [2,2] i8[2,2] axis=1 block_size=2",
    "DequantizeLinear u8[2,3] [2] u8[2] axis=0",
    "DynamicQuantizeLinear [2,3] >3",
    "MatMulInteger u8[2,3] i8[3,2] u8[2] i8[2]",
    "QLinearMatMul u8[2,3] [] u8[] i8[3,2] [2] i8[2] [] u8[]",
    "QLinearConv u8[1,1,3,3] [] u8[] i8[2,1,2,2] [2] i8[2] [] u8[] i32[2] pads=[1,0,0,0]"};

static const char *line_at(size_t index) {
    return index < LENGTH(smooth) ? smooth[index] : others[index - LENGTH(smooth)];
}

enum { LINE_COUNT = LENGTH(smooth) + LENGTH(others) };

static tn_model *open_node(tn_scope *in, const node *n) {
    return tn_model_open(in, write_node(n),
                         TN_OPTIONS(tn_model_options, .runtime = "tenon", .skip_rewrites = true));
}

static tn_tensor *run_node(tn_scope *in, tn_model *model, const node *n) {
    tn_list *inputs = tn_list_new(in);
    for (size_t i = 0; i < n->input_count; i++)
        if (n->inputs[i]) tn_list_append(in, inputs, NULL, n->inputs[i]);
    return tn_list_at(in, tn_model_run(in, model, inputs), 0);
}

static void require_success(const char *line) {
    if (tn_error(s)) fail_msg("%s: %s", line, tn_error_message(s));
}

static tn_tensor *dot(tn_tensor *a, tn_tensor *b) {
    return tn_sum(s, tn_multiply(s, a, b), TN_ALL_AXES, TN_DROP_AXES);
}

TEST(gradients_agree_with_differences) {
    for (size_t k = 0; k < LENGTH(smooth); k++) {
        node n = parse_node(smooth[k], TN_F64), marked = parse_node(smooth[k], TN_F16);
        tn_model *model = open_node(s, &n);
        tn_tensor *y = run_node(s, model, &n);
        require_success(smooth[k]);
        tn_tensor *dy = random_tensor(TN_F64, tn_shape(y), -1, 1);
        for (size_t i = 0; i < n.input_count; i++) {
            if (tn_dtype_of(marked.inputs[i]) != TN_F16) continue;
            tn_tensor *x = n.inputs[i], *step = random_tensor(TN_F64, tn_shape(x), -1e-6, 1e-6);
            node moved = n;
            moved.inputs[i] = tn_variable(s, x);
            tn_list *gradient =
                tn_grad(s, dot(run_node(s, model, &moved), dy), TN_LIST(s, {"x", moved.inputs[i]}), NULL);
            double predicted = tn_item_float(s, dot(tn_list_at(s, gradient, 0), step));
            moved.inputs[i] = tn_add(s, x, step);
            double change = tn_item_float(s, dot(tn_subtract(s, run_node(s, model, &moved), y), dy));
            require_success(smooth[k]);
            if (!(fabs(predicted - change) < 1e-9))
                fail_msg("%s: input %zu moves it by %g, and not by %g", smooth[k], i, change, predicted);
        }
    }
}

TEST(every_allocation_of_a_run_may_fail) {
    for (size_t k = 0; k < LINE_COUNT; k++) {
        node n = parse_node(line_at(k), TN_F32);
        tn_model *model = open_node(s, &n);
        tn_tensor *expected = run_node(s, model, &n);
        require_success(line_at(k));
        bool struck = true;
        for (long nth = 1; struck; nth++) {
            tn_scope *own = ledger_scope();
            fault_begin((fault){SCOPE_ALLOCATION, nth, false});
            tn_tensor *y = run_node(own, model, &n);
            struck = fault_end();
            if (struck ? tn_error(own) != TN_ERR_MEMORY : !is_same(y, expected))
                fail_msg("%s: %s: %s", line_at(k), fault_text(), tn_error_message(own));
            tn_scope_free(own);
            assert_int_equal(ledger_bytes(), 0);
        }
    }
}

TEST(every_allocation_of_packing_weights_may_fail) {
    const char *path =
        onnx_from_text("in x u8[1, 1, 2]; out y f32; weight k i64[2, 1, 1] = 3 -4; weight m i64[2, 1] = 5 6;"
                       "weight w f32[1, 3, 1]; weight r f32[1, 3, 1];"
                       "y = GRU(Cast(MatMulInteger(Cast(ConvInteger(x, Cast(k, to=3)), to=3), Cast(m, "
                       "to=2)), to=1), w, r);");
    tn_list *inputs = TN_LIST(s, {"x", tn_ones(s, TN_U8, TN_SHAPE(1, 1, 2))});
    bool struck = true;
    for (long nth = 1; struck; nth++) {
        tn_scope *own = ledger_scope();
        fault_begin((fault){SCOPE_ALLOCATION, nth, false});
        tn_model_run(own, tn_model_open(own, path, TN_OPTIONS(tn_model_options, .runtime = "tenon")), inputs);
        struck = fault_end();
        if (tn_error(own) != (struck ? TN_ERR_MEMORY : TN_OK))
            fail_msg("%s: %s", fault_text(), tn_error_message(own));
        tn_scope_free(own);
        assert_int_equal(ledger_bytes(), 0);
    }
}

static int64_t awkward_integer(void) {
    static const int64_t values[] = {0,         0,         1,         -1,        2,        -2,
                                     3,         5,         -9,        33,        1 << 20,  INT32_MAX,
                                     INT32_MIN, 1LL << 32, 1LL << 61, INT64_MAX, INT64_MIN};
    return values[random_below(LENGTH(values))];
}

static float awkward_float(void) {
    static const float values[] = {0, -1, 1e-30f, 1e6f, 3e38f, -3e38f, INFINITY, -INFINITY, NAN};
    return values[random_below(LENGTH(values))];
}

static void spoil_attribute(attribute *a) {
    size_t place = (size_t)random_below(a->count ? (int64_t)a->count : 1);
    switch (random_below(8)) {
    case 0: a->is_list = !a->is_list; break;
    case 1: a->is_float = !a->is_float; break;
    case 2: a->count = (size_t)random_below(MOST_PARTS); break;
    default:
        a->ints[place] = awkward_integer();
        a->floats[place] = awkward_float();
        if (*a->text) a->text[random_below((int64_t)strlen(a->text))] = ",.->ij \xff"[random_below(8)];
    }
}

static tn_tensor *with_awkward_value(tn_tensor *x) {
    bool real = tn_dtype_kind(tn_dtype_of(x)) == TN_KIND_FLOAT;
    tn_tensor *value =
        real ? tn_float(s, awkward_float()) : tn_full(s, TN_I64, TN_SCALAR, tn_int(s, awkward_integer()));
    value = tn_astype(s, value, tn_dtype_of(x));
    return tn_where(s, random_tensor(TN_BOOL, tn_shape(x), 0, 2), value, x);
}

static tn_tensor *spoilt_input(tn_tensor *x) {
    int64_t sizes[TN_MAX_RANK];
    size_t rank = tn_shape(x).count;
    for (size_t i = 0; i < TN_MAX_RANK; i++)
        sizes[i] = i < rank ? tn_shape(x).values[i] : 1;
    if (!tn_count(x)) return x;
    switch (random_below(12)) {
    case 0: return NULL;
    case 1: return tn_astype(s, x, 1 + random_below(TN_F64));
    case 2: rank = (size_t)random_below(7); break;
    case 3: rank = TN_MAX_RANK - (size_t)random_below(2); break;
    case 4:
    case 5: sizes[random_below((int64_t)rank + !rank)] = 0; break;
    case 6:
    case 7: sizes[random_below((int64_t)rank + !rank)] = 1 + random_below(6); break;
    case 8:
        if (rank < 2) return x;
        /* A long axis of an empty tensor. */
        sizes[0] = sizes[rank - 1] = 1LL << ((TEST_HAS_64_BITS ? 20 : 11) + random_below(9));
        sizes[random_below(2) ? 0 : rank - 1] = 0;
        break;
    default: return with_awkward_value(x);
    }
    return random_tensor(tn_dtype_of(x), (tn_ints){sizes, rank}, 0, 3);
}

static void spoil(node *n) {
    size_t part = (size_t)random_below((int64_t)(n->input_count + n->attribute_count) + 1);
    if (part < n->input_count)
        n->inputs[part] = n->inputs[part] ? spoilt_input(n->inputs[part]) : VECTOR(TN_I64, 1, 2);
    else if (part - n->input_count < n->attribute_count)
        spoil_attribute(&n->attributes[part - n->input_count]);
    else if (random_below(2))
        n->output_count = 1 + (size_t)random_below(5);
    else if (n->attribute_count)
        n->attribute_count--;
}

TEST(a_spoilt_node_runs_or_fails_with_a_reason) {
    enum { TRIALS = 30 };
    int failures = 0;
    for (size_t k = 0; k < LINE_COUNT * TRIALS; k++) {
        tn_mark mark = tn_scope_mark(s);
        node n = parse_node(line_at(k % LINE_COUNT), TN_F32);
        for (int64_t i = random_below(3); i >= 0; i--)
            spoil(&n);
        tn_scope *own =
            tn_scope_new(TN_OPTIONS(tn_scope_options, .allocator = ledger, .memory_cap = 1 << 20));
        tn_tensor *y = run_node(own, open_node(own, &n), &n);
        if (!y == !tn_error(own) || strstr(tn_error_message(own), "is NULL"))
            fail_msg("%s: %s", line_at(k % LINE_COUNT), tn_error_message(own));
        failures += !y;
        tn_scope_free(own);
        assert_int_equal(ledger_bytes(), 0);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
    assert_in_range(failures, LINE_COUNT * TRIALS / 4, LINE_COUNT * TRIALS * 9 / 10);
}

static tn_tensor *run_line(const char *line) {
    node n = parse_node(line, TN_F32);
    return run_node(s, open_node(s, &n), &n);
}

TEST(what_is_unsupported_is_named_on_opening) {
    static const char *const refusals[][2] = {{"TfIdfVectorizer [2,2]", "TfIdfVectorizer"},
                                              {"Gelu@19 [2]", "Gelu"},
                                              {"Relu [2] slope=1", "Relu (attribute 'slope')"},
                                              {"Relu [2] [2]", "Relu (2 inputs)"},
                                              {"Relu [2] >2", "Relu (2 outputs)"},
                                              {"Pad [2] i64[2] mode=edg", "Pad (mode 'edg')"},
                                              {"Pad [2] i64[2] mode=pads", "Pad (mode 'pads')"},
                                              {"Cast [2] to=17", "element type 17"},
                                              {"MaxPool [1] kernel_shape=[1,1,1,1]", "more than three axes"},
                                              {"RNN [1] [1] [1] activations=[Cos]", "activations"}};
    for (size_t i = 0; i < LENGTH(refusals); i++) {
        node n = parse_node(refusals[i][0], TN_F32);
        assert_fails(open_node(s, &n), TN_ERR_UNSUPPORTED, refusals[i][1]);
    }
}

TEST(a_wrong_node_names_the_cause) {
    assert_fails(run_line("Softmax [2] axis=1"), TN_ERR_SHAPE, "axis 1 is out of range for rank 1");
    assert_fails(run_line("Softmax [2] axis=0.5"), TN_ERR_FORMAT, "'axis' is of the wrong type");
    assert_fails(run_line("Split [5] i64[2]=2,2 >2"), TN_ERR_SHAPE, "do not fill");
    assert_fails(run_line("Conv [1,1,3] [1,1,2] strides=[0]"), TN_ERR_SHAPE, "strides must be from 1");
    assert_fails(run_line("ScatterND [3] i64[1,1]=3 [1]"), TN_ERR_INDEX, "3");
    assert_fails(run_line("Einsum [2] equation=i->j"), TN_ERR_FORMAT, "no operand has");
    assert_fails(run_line("DFT [1,4,1] i64[]=0"), TN_ERR_LIMIT, "the length must be from 1");
    assert_fails(run_line("Det [2,3]"), TN_ERR_SHAPE, "square");
}

TEST(integers_divide_toward_zero) {
    assert_tensor(run_line("Div i8[5]=-7,7,-8,-128,1 i8[5]=2,-2,2,3,0"), TN_F64, TN_SHAPE(5),
                  VALUES(-3, -3, -4, -42, 0));
}

RUN_TESTS(CASE(gradients_agree_with_differences), CASE(every_allocation_of_a_run_may_fail),
          CASE(every_allocation_of_packing_weights_may_fail), CASE(a_spoilt_node_runs_or_fails_with_a_reason),
          CASE(what_is_unsupported_is_named_on_opening), CASE(a_wrong_node_names_the_cause),
          CASE(integers_divide_toward_zero))
