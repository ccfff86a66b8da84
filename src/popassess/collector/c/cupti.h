/* The part of NVIDIA's CUPTI that is used, as the headers of CUDA 11.8 to 13.5 declare it. From one version to the
 * next a record only gains fields at its end. */
#ifndef CUPTI_H
#define CUPTI_H
#include "wrap.h"

enum { CUPTI_DRIVER_API = 1, CUPTI_RUNTIME_API = 2 };
enum { CUPTI_MEMCPY = 1, CUPTI_MEMSET = 2, CUPTI_CONCURRENT_KERNEL = 10, CUPTI_PEER_MEMCPY = 22 };
enum { CUPTI_PAGEABLE = 1, CUPTI_FLUSH_FORCED = 1, CUPTI_MULTIPLE_SUBSCRIBERS = 39 };

struct cupti_call {
    uint32_t is_exit;
    const char *function;
    const void *parameters, *result, *symbol, *context;
    uint32_t context_id;
    uint64_t *correlation_data;
    uint32_t correlation;
};

/* All four kinds have their times in the same place. */
struct cupti_record {
    uint32_t kind;
    uint8_t copy_kind, source_memory, target_memory, flags; /* of a copy */
    uint64_t bytes; /* not of a kernel */
    uint64_t start, end;
    union {
        struct { uint32_t device, context, stream, correlation; } memory;
        struct { uint32_t device, context, stream, ends[4], correlation; } peer;
        struct {
            uint64_t completed;
            uint32_t device, context, stream, grid[3], block[3], memory[4], correlation;
            int64_t grid_id;
            const char *name;
        } kernel;
    };
};

#define CUPTI_FUNCTIONS(F) \
    F(Subscribe) F(Unsubscribe) F(EnableCallback) F(GetCallbackName) F(GetTimestamp) F(ActivityRegisterCallbacks) \
    F(ActivityEnable) F(ActivityDisable) F(ActivityFlushAll) F(ActivityGetNextRecord) F(ActivityGetNumDroppedRecords)
#define CUPTI_MEMBER(name) function name;
extern struct cupti { CUPTI_FUNCTIONS(CUPTI_MEMBER) } cupti;

/* Gives CUPTI's status, which is 0 for success. */
static inline int status_in(word result) { return (int)result; }
#define CUPTI(name, first, ...) status_in(cupti.name((word)(first), ##__VA_ARGS__))

/* cupti.c. Fills `cupti`, or gives the reason why not. */
const char *load_cupti(void);
function driver_function(const char *name); /* NULL if there is none */

/* cuda_calls.c */
int start_timing_calls(void); /* gives CUPTI's status */
void stop_timing_calls(void);
uint32_t issuer_of(uint32_t correlation); /* a node */
bool has_launched(void);

/* cuda_operations.c */
bool start_collecting_operations(void);
void stop_collecting_operations(void);

#endif
