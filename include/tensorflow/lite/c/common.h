// SPDX-License-Identifier: Apache-2.0

// The structures that pass between an interpreter, its operators and its delegates. Every field is
// where Google's library has it, since programs and delegates read them directly.
#ifndef TENSORFLOW_LITE_C_COMMON_H_
#define TENSORFLOW_LITE_C_COMMON_H_

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "tensorflow/lite/c/c_api_types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TfLiteContext TfLiteContext;
typedef struct TfLiteRegistration TfLiteRegistration;

// ---- Arrays

// A count followed by that many values, in one block from malloc.
typedef struct TfLiteIntArray {
  int size;
  __extension__ int data[];
} TfLiteIntArray;

typedef struct TfLiteFloatArray {
  int size;
  __extension__ float data[];
} TfLiteFloatArray;

// Create leaves the values unset. Create and Copy return NULL when memory runs out.
TFL_CAPI_EXPORT size_t TfLiteIntArrayGetSizeInBytes(int size);
TFL_CAPI_EXPORT TfLiteIntArray* TfLiteIntArrayCreate(int size);
TFL_CAPI_EXPORT TfLiteIntArray* TfLiteIntArrayCopy(const TfLiteIntArray* source);
TFL_CAPI_EXPORT int TfLiteIntArrayEqual(const TfLiteIntArray* a, const TfLiteIntArray* b);
TFL_CAPI_EXPORT int TfLiteIntArrayEqualsArray(const TfLiteIntArray* a, int b_size,
                                              const int b_data[]);
TFL_CAPI_EXPORT void TfLiteIntArrayFree(TfLiteIntArray* array);

TFL_CAPI_EXPORT int TfLiteFloatArrayGetSizeInBytes(int size);
TFL_CAPI_EXPORT TfLiteFloatArray* TfLiteFloatArrayCreate(int size);
TFL_CAPI_EXPORT TfLiteFloatArray* TfLiteFloatArrayCopy(const TfLiteFloatArray* source);
TFL_CAPI_EXPORT void TfLiteFloatArrayFree(TfLiteFloatArray* array);

// ---- Tensors

// Stands in a node's inputs for one that is left out.
#define kTfLiteOptionalTensor (-1)

typedef struct TfLiteComplex64 {
  float re, im;
} TfLiteComplex64;

typedef struct TfLiteComplex128 {
  double re, im;
} TfLiteComplex128;

typedef struct TfLiteFloat16 {
  uint16_t data;
} TfLiteFloat16;

typedef struct TfLiteBFloat16 {
  uint16_t data;
} TfLiteBFloat16;

// "FLOAT32", "UINT8" and so on.
TFL_CAPI_EXPORT const char* TfLiteTypeGetName(TfLiteType type);

typedef enum TfLiteQuantizationType TFL_OPEN_ENUM {
  kTfLiteNoQuantization = 0,
  kTfLiteAffineQuantization = 1,
  kTfLiteBlockwiseQuantization = 2,
  kTfLiteMultiAxisQuantization = 3,
} TfLiteQuantizationType;

// `params` points to the structure below that `type` is named after.
typedef struct TfLiteQuantization {
  TfLiteQuantizationType type;
  void* params;
} TfLiteQuantization;

// One scale for the whole tensor, or one for each index along `quantized_dimension`.
typedef struct TfLiteAffineQuantization {
  TfLiteFloatArray* scale;
  TfLiteIntArray* zero_point;
  int32_t quantized_dimension;
} TfLiteAffineQuantization;

// One scale for each run of `blocksize` elements. The scales are a tensor, and so are the zero
// points unless their index is -1.
typedef struct TfLiteBlockwiseQuantization {
  int32_t scale;
  int32_t zero_point;
  int32_t blocksize;
  int32_t quantized_dimension;
} TfLiteBlockwiseQuantization;

// The same along several axes.
typedef struct TfLiteMultiAxisQuantization {
  int32_t scales;
  int32_t zero_points;
  int32_t blocksize;
  TfLiteIntArray* quantized_dimensions;
} TfLiteMultiAxisQuantization;

// A tensor's address, as a pointer to each element type.
typedef union TfLitePtrUnion {
  int32_t* i32;
  uint32_t* u32;
  int64_t* i64;
  uint64_t* u64;
  float* f;
  TfLiteFloat16* f16;
  TfLiteBFloat16* bf16;
  double* f64;
  char* raw;
  const char* raw_const;
  uint8_t* uint8;
  bool* b;
  int16_t* i16;
  uint16_t* ui16;
  TfLiteComplex64* c64;
  TfLiteComplex128* c128;
  int8_t* int8;
  void* data;
} TfLitePtrUnion;

// Who owns a tensor's memory, and for how long its contents last.
typedef enum TfLiteAllocationType TFL_OPEN_ENUM {
  kTfLiteMemNone = 0,
  kTfLiteMmapRo = 1,             // A constant, inside the model.
  kTfLiteArenaRw = 2,            // The interpreter's; placed by AllocateTensors.
  kTfLiteArenaRwPersistent = 3,  // The same, and kept from one Invoke to the next.
  kTfLiteDynamic = 4,            // Sized while the model runs, so it may move in any Invoke.
  kTfLitePersistentRo = 5,       // Computed while preparing, and constant until the next time.
  kTfLiteCustom = 6,             // The program's own.
  kTfLiteVariantObject = 7,
  kTfLiteNonCpu = 8,
} TfLiteAllocationType;

typedef enum TfLiteAllocationStrategy {
  kTfLiteAllocationStrategyUnknown = 0,
  kTfLiteAllocationStrategyNone = 1,
  kTfLiteAllocationStrategyMMap = 2,
  kTfLiteAllocationStrategyArena = 3,
  kTfLiteAllocationStrategyMalloc = 4,
  kTfLiteAllocationStrategyNew = 5,
} TfLiteAllocationStrategy;

// For how long a tensor's address or data stays the same.
typedef enum TfLiteRunStability {
  kTfLiteRunStabilityUnknown = 0,
  kTfLiteRunStabilityUnstable = 1,
  kTfLiteRunStabilitySingleRun = 2,
  kTfLiteRunStabilityAcrossRuns = 3,
} TfLiteRunStability;

// The first of an operator's callbacks in which a tensor's data or shape is known.
typedef enum TfLiteRunStep {
  kTfLiteRunStepUnknown = 0,
  kTfLiteRunStepInit = 1,
  kTfLiteRunStepPrepare = 2,
  kTfLiteRunStepEval = 3,
} TfLiteRunStep;

// Names a buffer that a delegate keeps on its device.
typedef int TfLiteBufferHandle;
enum { kTfLiteNullBufferHandle = -1 };

// A dense dimension has `dense_size`; a sparse one has compressed rows.
typedef struct TfLiteDimensionMetadata {
  TfLiteDimensionType format;
  int dense_size;
  TfLiteIntArray* array_segments;
  TfLiteIntArray* array_indices;
} TfLiteDimensionMetadata;

typedef struct TfLiteSparsity {
  TfLiteIntArray* traversal_order;
  TfLiteIntArray* block_map;
  TfLiteDimensionMetadata* dim_metadata;
  int dim_metadata_size;
} TfLiteSparsity;

// Memory that the program lends to a tensor.
typedef struct TfLiteCustomAllocation {
  void* data;
  size_t bytes;
} TfLiteCustomAllocation;

// A stand-in for malloc, realloc and free. `reallocate` may be NULL.
typedef struct TfLiteAllocator {
  void* data;
  void* (*allocate)(void* data, size_t bytes, size_t alignment);
  void* (*reallocate)(void* data, void* block, size_t old_bytes, size_t new_bytes,
                      size_t alignment);
  void (*deallocate)(void* data, void* block, size_t bytes, size_t alignment);
} TfLiteAllocator;

typedef enum TfLiteCustomAllocationFlags {
  kTfLiteCustomAllocationFlagsNone = 0,
  kTfLiteCustomAllocationFlagsSkipAlignCheck = 1,
} TfLiteCustomAllocationFlags;

struct TfLiteTensor {
  TfLiteType type;
  TfLitePtrUnion data;  // Row-major; NULL until allocated.
  TfLiteIntArray* dims;
  TfLiteQuantizationParams params;
  TfLiteAllocationType allocation_type;
  size_t bytes;
  const void* allocation;
  const char* name;
  TfLiteDelegate* delegate;
  TfLiteBufferHandle buffer_handle;
  bool data_is_stale;
  bool is_variable;  // State of a recurrent operator, which updates it in place.
  TfLiteQuantization quantization;
  TfLiteSparsity* sparsity;              // NULL for a dense tensor.
  const TfLiteIntArray* dims_signature;  // -1 for each dimension that the model leaves open.
};

// These give a kTfLiteDynamic or kTfLitePersistentRo tensor room for `bytes`, and leave other
// tensors as they are. Realloc keeps the contents. A NULL allocator means malloc.
TFL_CAPI_EXPORT TfLiteStatus TfLiteTensorRealloc(size_t bytes, TfLiteTensor* tensor);
TFL_CAPI_EXPORT TfLiteStatus TfLiteTensorReallocWithAllocator(size_t bytes, TfLiteTensor* tensor,
                                                              TfLiteAllocator* allocator);
TFL_CAPI_EXPORT TfLiteStatus TfLiteTensorResizeMaybeCopy(size_t bytes, TfLiteTensor* tensor,
                                                         bool preserve_data);
TFL_CAPI_EXPORT TfLiteStatus TfLiteTensorResizeMaybeCopyWithAllocator(size_t bytes,
                                                                      TfLiteTensor* tensor,
                                                                      bool preserve_data,
                                                                      TfLiteAllocator* allocator);

// These set a tensor's data to NULL, and free it if the functions above allocated it.
TFL_CAPI_EXPORT void TfLiteTensorDataFree(TfLiteTensor* tensor);
TFL_CAPI_EXPORT void TfLiteTensorDataFreeWithAllocator(TfLiteTensor* tensor,
                                                       TfLiteAllocator* allocator);

// Each frees what its argument points to. Only SparsityFree frees the argument too.
TFL_CAPI_EXPORT void TfLiteQuantizationFree(TfLiteQuantization* quantization);
TFL_CAPI_EXPORT void TfLiteSparsityFree(TfLiteSparsity* sparsity);
TFL_CAPI_EXPORT void TfLiteTensorFree(TfLiteTensor* tensor);

// Frees what a tensor owns, and sets these fields. The tensor then owns `dims`.
TFL_CAPI_EXPORT void TfLiteTensorReset(TfLiteType type, const char* name, TfLiteIntArray* dims,
                                       TfLiteQuantizationParams quantization, char* buffer,
                                       size_t size, TfLiteAllocationType allocation_type,
                                       const void* allocation, bool is_variable,
                                       TfLiteTensor* tensor);

// Copies type, shape, contents and buffer handle to a tensor of as many bytes.
TFL_CAPI_EXPORT TfLiteStatus TfLiteTensorCopy(const TfLiteTensor* source, TfLiteTensor* target);
// The result has its own copy of all that the source owns. Free it with TfLiteTensorFree.
TFL_CAPI_EXPORT TfLiteTensor TfLiteTensorClone(TfLiteTensor source);

// `dims_signature`, or `dims` if the tensor has none.
TFL_CAPI_EXPORT const TfLiteIntArray* TfLiteTensorGetDimsSignature(const TfLiteTensor* tensor);

// What a tensor's allocation type implies.
TFL_CAPI_EXPORT TfLiteAllocationStrategy
TfLiteTensorGetAllocationStrategy(const TfLiteTensor* tensor);
TFL_CAPI_EXPORT TfLiteRunStability
TfLiteTensorGetBufferAddressStability(const TfLiteTensor* tensor);
TFL_CAPI_EXPORT TfLiteRunStability TfLiteTensorGetDataStability(const TfLiteTensor* tensor);
TFL_CAPI_EXPORT TfLiteRunStep TfLiteTensorGetDataKnownStep(const TfLiteTensor* tensor);
TFL_CAPI_EXPORT TfLiteRunStep TfLiteTensorGetShapeKnownStep(const TfLiteTensor* tensor);

// ---- Operators

// One use of an operator. The arrays hold indices into TfLiteContext.tensors.
typedef struct TfLiteNode {
  TfLiteIntArray* inputs;
  TfLiteIntArray* outputs;
  TfLiteIntArray* intermediates;
  TfLiteIntArray* temporaries;
  void* user_data;     // What the registration's `init` returned.
  void* builtin_data;  // A builtin's options: one of the structures of builtin_op_data.h.
  const void* custom_initial_data;
  int custom_initial_data_size;
  TfLiteDelegate* delegate;
  bool might_have_side_effect;
} TfLiteNode;

// An operator's implementation. Zero the whole structure, then set what is needed.
struct TfLiteRegistration {
  // Once per node. `buffer` holds a custom operator's options from the file.
  void* (*init)(TfLiteContext* context, const char* buffer, size_t length);
  // Once per node, with what `init` returned.
  void (*free)(TfLiteContext* context, void* buffer);
  // Whenever the inputs' shapes have changed: sizes the outputs through ResizeTensor.
  TfLiteStatus (*prepare)(TfLiteContext* context, TfLiteNode* node);
  TfLiteStatus (*invoke)(TfLiteContext* context, TfLiteNode* node);
  const char* (*profiling_string)(const TfLiteContext* context, const TfLiteNode* node);
  int32_t builtin_code;
  const char* custom_name;
  int version;
  // TFLite 2.9's structure ends here.
  TfLiteOperator* registration_external;
  struct TfLiteAsyncKernel* (*async_kernel)(TfLiteContext* context, TfLiteNode* node);
  uint64_t inplace_operator;
};

// The same structure, as it was in earlier releases.
#define TFL_FIRST_REGISTRATION_FIELDS                                                    \
  void* (*init)(TfLiteContext * context, const char* buffer, size_t length);             \
  void (*free)(TfLiteContext * context, void* buffer);                                   \
  TfLiteStatus (*prepare)(TfLiteContext * context, TfLiteNode * node);                   \
  TfLiteStatus (*invoke)(TfLiteContext * context, TfLiteNode * node);                    \
  const char* (*profiling_string)(const TfLiteContext* context, const TfLiteNode* node); \
  int32_t builtin_code;                                                                  \
  const char* custom_name;                                                               \
  int version

typedef struct TfLiteRegistration_V1 {
  TFL_FIRST_REGISTRATION_FIELDS;
} TfLiteRegistration_V1;

typedef struct TfLiteRegistration_V2 {
  TFL_FIRST_REGISTRATION_FIELDS;
  TfLiteOperator* registration_external;
} TfLiteRegistration_V2;

typedef struct TfLiteRegistration_V3 {
  TFL_FIRST_REGISTRATION_FIELDS;
  TfLiteOperator* registration_external;
  struct TfLiteAsyncKernel* (*async_kernel)(TfLiteContext* context, TfLiteNode* node);
} TfLiteRegistration_V3;

typedef TfLiteOperator TfLiteRegistrationExternal;

// Bits of `inplace_operator`.
enum {
  kTfLiteInplaceOpNone = 0,
  kTfLiteInplaceOpDataUnmodified = 1,
  kTfLiteInplaceInputCanBeSharedWithCorrespondingOutput = 2,
  kTfLiteInplaceOpInput0Shared = 4,
  kTfLiteInplaceOpInput1Shared = 8,
  kTfLiteInplaceOpInput2Shared = 16,
};

// What `init` returns to say that it has failed.
TFL_CAPI_EXPORT void* TfLiteKernelInitFailed(void);

// For operators: report through the context, or return from the calling function on failure.
#define TF_LITE_KERNEL_LOG(context, ...) (context)->ReportError((context), __VA_ARGS__)

#define TF_LITE_MAYBE_KERNEL_LOG(context, ...)             \
  do {                                                     \
    if (context) TF_LITE_KERNEL_LOG(context, __VA_ARGS__); \
  } while (0)

#define TF_LITE_ENSURE_MSG(context, condition, ...) \
  do {                                              \
    if (condition) break;                           \
    TF_LITE_KERNEL_LOG(context, __VA_ARGS__);       \
    return kTfLiteError;                            \
  } while (0)

#define TF_LITE_ENSURE(context, condition) \
  TF_LITE_ENSURE_MSG(context, condition, "%s:%d: expected %s", __FILE__, __LINE__, #condition)
#define TF_LITE_ENSURE_EQ(context, a, b) TF_LITE_ENSURE(context, (a) == (b))
#define TF_LITE_ENSURE_TYPES_EQ(context, a, b) TF_LITE_ENSURE_EQ(context, a, b)
#define TF_LITE_ENSURE_NEAR(context, a, b, epsilon) \
  TF_LITE_ENSURE(context, (a) - (b) <= (epsilon) && (b) - (a) <= (epsilon))

#define TF_LITE_ENSURE_STATUS(call)                       \
  do {                                                    \
    const TfLiteStatus tflite_status = (call);            \
    if (tflite_status != kTfLiteOk) return tflite_status; \
  } while (0)

// A format and its arguments may follow, to be reported on failure.
#define TF_LITE_ENSURE_OK(context, call, ...)                                       \
  do {                                                                              \
    const TfLiteStatus tflite_status = (call);                                      \
    if (tflite_status == kTfLiteOk) break;                                          \
    if (sizeof #__VA_ARGS__ > 1) TF_LITE_MAYBE_KERNEL_LOG(context, "" __VA_ARGS__); \
    return tflite_status;                                                           \
  } while (0)

// ---- Delegates

typedef enum TfLiteDelegateFlags {
  kTfLiteDelegateFlagsNone = 0,
  // The delegate copes with tensors whose shapes change after it was applied.
  kTfLiteDelegateFlagsAllowDynamicTensors = 1,
  // The host works out the shapes inside the delegate's nodes before it prepares them.
  kTfLiteDelegateFlagsRequirePropagatedShapes = 2,
  kTfLiteDelegateFlagsPerOperatorProfiling = 4,
  kTfLiteDelegateFlagsHintFullyDelegatedToSingleDelegate = 8,
} TfLiteDelegateFlags;

struct TfLiteDelegate {
  void* data_;
  // Looks at the graph and claims nodes, through ReplaceNodeSubsetsWithDelegateKernels.
  TfLiteStatus (*Prepare)(TfLiteContext* context, TfLiteDelegate* delegate);
  TfLiteStatus (*CopyFromBufferHandle)(TfLiteContext* context, TfLiteDelegate* delegate,
                                       TfLiteBufferHandle handle, TfLiteTensor* tensor);
  TfLiteStatus (*CopyToBufferHandle)(TfLiteContext* context, TfLiteDelegate* delegate,
                                     TfLiteBufferHandle handle, TfLiteTensor* tensor);
  void (*FreeBufferHandle)(TfLiteContext* context, TfLiteDelegate* delegate,
                           TfLiteBufferHandle* handle);
  int64_t flags;
  // TFLite 2.9's structure ends here.
  struct TfLiteOpaqueDelegateBuilder* opaque_delegate_builder;
};

// A delegate with every field zero.
TFL_CAPI_EXPORT TfLiteDelegate TfLiteDelegateCreate(void);

// What a delegate's kernel receives as the `buffer` of its `init`: one partition of claimed nodes.
typedef struct TfLiteDelegateParams {
  TfLiteDelegate* delegate;
  TfLiteIntArray* nodes_to_replace;
  TfLiteIntArray* input_tensors;
  TfLiteIntArray* output_tensors;
} TfLiteDelegateParams;

// A delegate that reaches the graph only through the functions of c_api_opaque.h. Its callbacks
// mean what they do in a TfLiteDelegate, and get `data` too.
typedef struct TfLiteOpaqueDelegateBuilder {
  void* data;
  TfLiteStatus (*Prepare)(TfLiteOpaqueContext* context, TfLiteOpaqueDelegate* delegate, void* data);
  TfLiteStatus (*CopyFromBufferHandle)(TfLiteOpaqueContext* context, TfLiteOpaqueDelegate* delegate,
                                       void* data, TfLiteBufferHandle handle,
                                       TfLiteOpaqueTensor* tensor);
  TfLiteStatus (*CopyToBufferHandle)(TfLiteOpaqueContext* context, TfLiteOpaqueDelegate* delegate,
                                     void* data, TfLiteBufferHandle handle,
                                     TfLiteOpaqueTensor* tensor);
  void (*FreeBufferHandle)(TfLiteOpaqueContext* context, TfLiteOpaqueDelegate* delegate, void* data,
                           TfLiteBufferHandle* handle);
  int64_t flags;
} TfLiteOpaqueDelegateBuilder;

// Create copies the builder.
TFL_CAPI_EXPORT TfLiteOpaqueDelegate* TfLiteOpaqueDelegateCreate(
    const TfLiteOpaqueDelegateBuilder* builder);
TFL_CAPI_EXPORT void TfLiteOpaqueDelegateDelete(TfLiteOpaqueDelegate* delegate);
TFL_CAPI_EXPORT void* TfLiteOpaqueDelegateGetData(const TfLiteOpaqueDelegate* delegate);

// The kernel of an opaque delegate receives this in place of TfLiteDelegateParams.
typedef struct TfLiteOpaqueDelegateParams {
  TfLiteOpaqueDelegate* delegate;
  void* delegate_data;
  TfLiteIntArray* nodes_to_replace;
  TfLiteIntArray* input_tensors;
  TfLiteIntArray* output_tensors;
} TfLiteOpaqueDelegateParams;

// ---- The context

typedef enum TfLiteExternalContextType TFL_OPEN_ENUM {
  kTfLiteEigenContext = 0,
  kTfLiteGemmLowpContext = 1,
  kTfLiteEdgeTpuContext = 2,
  kTfLiteCpuBackendContext = 3,
  kTfLiteLiteRtBufferContext = 4,
  kTfLiteMaxExternalContexts = 5,
} TfLiteExternalContextType;

// State that the operators of one library share within an interpreter.
typedef struct TfLiteExternalContext {
  TfLiteExternalContextType type;
  TfLiteStatus (*Refresh)(TfLiteContext* context);
} TfLiteExternalContext;

typedef struct TfLiteEvalTensor {
  TfLitePtrUnion data;
  TfLiteIntArray* dims;
  TfLiteType type;
} TfLiteEvalTensor;

// One subgraph of an interpreter, as operators and delegates see it.
struct TfLiteContext {
  size_t tensors_size;
  // The nodes in execution order. The host owns the array.
  TfLiteStatus (*GetExecutionPlan)(TfLiteContext* context, TfLiteIntArray** execution_plan);
  TfLiteTensor* tensors;
  void* impl_;
  // Takes ownership of `new_size`.
  TfLiteStatus (*ResizeTensor)(TfLiteContext* context, TfLiteTensor* tensor,
                               TfLiteIntArray* new_size);
  void (*ReportError)(TfLiteContext* context, const char* format, ...);
  // May move `tensors`.
  TfLiteStatus (*AddTensors)(TfLiteContext* context, int count, int* first_new_index);
  TfLiteStatus (*GetNodeAndRegistration)(TfLiteContext* context, int node_index, TfLiteNode** node,
                                         TfLiteRegistration** registration);
  TfLiteStatus (*ReplaceNodeSubsetsWithDelegateKernels)(TfLiteContext* context,
                                                        TfLiteRegistration registration,
                                                        const TfLiteIntArray* nodes_to_replace,
                                                        TfLiteDelegate* delegate);
  int recommended_num_threads;  // -1 when the program has set none.
  TfLiteExternalContext* (*GetExternalContext)(TfLiteContext* context,
                                               TfLiteExternalContextType type);
  void (*SetExternalContext)(TfLiteContext* context, TfLiteExternalContextType type,
                             TfLiteExternalContext* external);
  bool allow_fp32_relax_to_fp16;
  void* profiler;
  // The next five belong to TFLite for microcontrollers, and are NULL elsewhere.
  void* (*AllocatePersistentBuffer)(TfLiteContext* context, size_t bytes);
  TfLiteStatus (*AllocateBufferForEval)(TfLiteContext* context, size_t bytes, void** pointer);
  TfLiteStatus (*RequestScratchBufferInArena)(TfLiteContext* context, size_t bytes, int* index);
  void* (*GetScratchBuffer)(TfLiteContext* context, int index);
  TfLiteStatus (*ResizeTensorExplicit)(TfLiteContext* context, TfLiteTensor* tensor, int rank,
                                       const int* shape);
  // The partitions that claiming these nodes would form. The host owns the result.
  TfLiteStatus (*PreviewDelegatePartitioning)(TfLiteContext* context,
                                              const TfLiteIntArray* nodes_to_replace,
                                              TfLiteDelegateParams** partitions, int* count);
  TfLiteTensor* (*GetTensor)(const TfLiteContext* context, int index);
  TfLiteEvalTensor* (*GetEvalTensor)(const TfLiteContext* context, int index);
  TfLiteStatus (*GetModelMetadata)(const TfLiteContext* context, const char* name,
                                   const char** data, size_t* bytes);
  // TFLite 2.9's structure ends here.
  TfLiteStatus (*AcquireSubgraphContext)(TfLiteContext* context, int subgraph_index,
                                         TfLiteContext** acquired);
  TfLiteStatus (*ReleaseSubgraphContext)(TfLiteContext* context, int subgraph_index);
};

#ifdef __cplusplus
}  // extern "C"

#include <new>
#include <utility>

// A deep copy, to be freed with TfLiteQuantizationFree.
TFL_CAPI_EXPORT TfLiteQuantization TfLiteQuantizationClone(const TfLiteQuantization& source);

// The object that a kTfLiteVariantObject tensor owns.
class VariantData {
 public:
  virtual ~VariantData() = default;
  // Makes a copy. If `earlier` is not null it must have the same type, and its storage is reused.
  virtual VariantData* CloneTo(VariantData* earlier) const = 0;
};

// A base that clones through the copy constructor of `Derived`.
template <typename Derived>
class AbstractVariantData : public VariantData {
 public:
  VariantData* CloneTo(VariantData* earlier) const override {
    const Derived& self = static_cast<const Derived&>(*this);
    if (earlier == nullptr) return new Derived(self);
    void* place = static_cast<Derived*>(earlier);
    earlier->~VariantData();
    return new (place) Derived(self);
  }
};

// Gives a kTfLiteVariant tensor a new object, in the place of the one that it may have.
template <typename Object, typename... Arguments>
TfLiteStatus TfLiteTensorVariantRealloc(TfLiteTensor* tensor, Arguments&&... arguments) {
  if (tensor->type != kTfLiteVariant) return kTfLiteError;
  void* place = tensor->data.data;
  if (place != nullptr) static_cast<VariantData*>(place)->~VariantData();
  VariantData* object = place != nullptr ? new (place) Object(std::forward<Arguments>(arguments)...)
                                         : new Object(std::forward<Arguments>(arguments)...);
  tensor->data.data = object;
  tensor->allocation_type = kTfLiteVariantObject;
  return kTfLiteOk;
}
#endif

#endif  // TENSORFLOW_LITE_C_COMMON_H_
