/* The double of Core ML: as awkward as Apple's headers allow the real one to be. */
#import <CoreML/CoreML.h>

enum { FLOAT32 = 65568, PADDED_ROW = 16 };

double_state core_ml;

static NSArray *pair(NSInteger first, NSInteger second) {
    return [NSArray
        arrayWithObjects:[NSNumber numberWithInteger:first], [NSNumber numberWithInteger:second], nil];
}

static NSInteger item(NSArray *numbers, NSUInteger index) {
    return [[numbers objectAtIndex:index] integerValue];
}

static id refuse(NSError **error, NSString *reason) {
    NSDictionary *details = [NSDictionary dictionaryWithObject:reason forKey:NSLocalizedDescriptionKey];
    *error = [NSError errorWithDomain:@"double" code:1 userInfo:details];
    return nil;
}

@implementation MLMultiArray
@synthesize shape, strides, dataType;

- (id)initWithDataPointer:(void *)pointer
                    shape:(NSArray *)sizes
                 dataType:(MLMultiArrayDataType)type
                  strides:(NSArray *)steps
              deallocator:(void (^)(void *))block
                    error:(NSError **)error {
    bytes = pointer;
    shape = [sizes copy];
    strides = [steps copy];
    dataType = type;
    deallocator = Block_copy(block);
    return self;
}

/* Lends a copy, and spoils it afterwards. */
- (void)getBytesWithHandler:(void (^)(const void *, NSInteger))handler {
    NSInteger size = item(shape, 0) * item(strides, 0) * (dataType & 0xff) / 8;
    NSMutableData *loan = [NSMutableData dataWithBytes:bytes length:size];
    handler([loan bytes], size);
    memset([loan mutableBytes], 0xff, size);
}

- (void)dealloc {
    deallocator(bytes);
    Block_release(deallocator);
    [shape release];
    [strides release];
    [super dealloc];
}
@end

@implementation MLMultiArray (FeatureValue)
- (MLMultiArray *)multiArrayValue {
    return self;
}
@end

@implementation MLFeatureDescription
@synthesize shape, enumeratedShapes, sizeRangeForDimension, dataType, type;

- (MLFeatureDescription *)multiArrayConstraint {
    return shape ? self : nil;
}

- (MLFeatureDescription *)shapeConstraint {
    return self;
}
@end

@implementation MLDictionaryFeatureProvider
- (id)initWithDictionary:(NSDictionary *)dictionary error:(NSError **)error {
    features = [[dictionary retain] autorelease];
    return self;
}

- (MLFeatureValue *)featureValueForName:(NSString *)name {
    return [features objectForKey:name];
}
@end

@implementation MLPredictionOptions
@synthesize outputBackings;
@end

static MLFeatureDescription *matrix_feature(MLMultiArrayShapeConstraintType flexibility) {
    MLFeatureDescription *feature = [[MLFeatureDescription new] autorelease];
    feature->shape = pair(2, 3);
    feature->dataType = FLOAT32;
    feature->type = flexibility ? flexibility : MLMultiArrayShapeConstraintTypeEnumerated;
    if (feature->type == MLMultiArrayShapeConstraintTypeEnumerated)
        feature->enumeratedShapes =
            [NSArray arrayWithObjects:pair(2, 3), flexibility ? pair(1, 3) : nil, nil];
    if (feature->type == MLMultiArrayShapeConstraintTypeRange)
        feature->sizeRangeForDimension =
            [NSArray arrayWithObjects:[NSValue valueWithRange:NSMakeRange(1, 8)],
                                      [NSValue valueWithRange:NSMakeRange(3, 1)], nil];
    return feature;
}

static MLMultiArray *padded_matrix(NSArray *shape) {
    void *bytes = calloc(item(shape, 0) * PADDED_ROW, sizeof(float));
    return [[[MLMultiArray alloc] initWithDataPointer:bytes
                                                shape:shape
                                             dataType:FLOAT32
                                              strides:pair(PADDED_ROW, 1)
                                          deallocator:^(void *memory) {
                                            free(memory);
                                          }
                                                error:NULL] autorelease];
}

@implementation MLModel
+ (NSURL *)compileModelAtURL:(NSURL *)url error:(NSError **)error {
    NSString *path = [[url path] stringByAppendingPathExtension:@"mlmodelc"];
    if (core_ml.fails) return refuse(error, @"it does not compile");
    [[NSData data] writeToFile:path atomically:NO];
    return [NSURL fileURLWithPath:path];
}

+ (MLModel *)modelWithContentsOfURL:(NSURL *)url error:(NSError **)error {
    bool is_compiled = [[[url path] pathExtension] isEqualToString:@"mlmodelc"];
    return is_compiled ? [[MLModel new] autorelease] : refuse(error, @"it is not compiled");
}

- (MLModel *)modelDescription {
    return self;
}

- (NSDictionary *)inputDescriptionsByName {
    return [NSDictionary dictionaryWithObject:matrix_feature(core_ml.flexibility) forKey:@"x"];
}

/* The shape of y is that for the default input, even if others are allowed. */
- (NSDictionary *)outputDescriptionsByName {
    return
        [NSDictionary dictionaryWithObjectsAndKeys:matrix_feature(0), @"y",
                                                   [[MLFeatureDescription new] autorelease], @"label", nil];
}

- (id<MLFeatureProvider>)predictionFromFeatures:(id<MLFeatureProvider>)input
                                        options:(MLPredictionOptions *)options
                                          error:(NSError **)error {
    if (core_ml.throws) [NSException raise:NSInvalidArgumentException format:@"it threw"];
    if (core_ml.fails) return refuse(error, @"it cannot predict");
    MLMultiArray *x = [input featureValueForName:@"x"], *y = [[options outputBackings] objectForKey:@"y"];
    if (y && ![y->shape isEqual:x->shape]) return refuse(error, @"the backing does not fit");
    if (!y || core_ml.ignores_backings) y = padded_matrix(x->shape);
    const float *in = core_ml.input = x->bytes;
    float *out = y->bytes;
    for (NSInteger i = 0; i < item(x->shape, 0); i++)
        for (NSInteger k = 0; k < item(x->shape, 1); k++)
            out[i * item(y->strides, 0) + k] = 2 * in[i * item(x->strides, 0) + k];
    core_ml.output = out;
    if (core_ml.holds_input) core_ml.held = [x retain];
    NSDictionary *results = [NSDictionary dictionaryWithObject:y forKey:@"y"];
    return [[[MLDictionaryFeatureProvider alloc] initWithDictionary:results error:error] autorelease];
}
@end
