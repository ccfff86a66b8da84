/* Compiles only if the collector's view of CUPTI agrees with a toolkit's. KERNEL, MEMCPY and MEMSET are its types. */
#include "cupti.h"

#include <cupti_activity.h>

#define SAME(ours, our_field, theirs, their_field) \
    _Static_assert(offsetof(struct ours, our_field) == offsetof(theirs, their_field) \
                       && sizeof((struct ours *)0)->our_field == sizeof((theirs *)0)->their_field, #their_field)
#define SAME_TIMES(theirs) SAME(cupti_record, start, theirs, start); SAME(cupti_record, end, theirs, end)
#define SAME_MEMORY(theirs, part) \
    SAME_TIMES(theirs); \
    SAME(cupti_record, bytes, theirs, bytes); \
    SAME(cupti_record, memory.device, theirs, deviceId); \
    SAME(cupti_record, part.correlation, theirs, correlationId)
#define SAME_KINDS(theirs) \
    SAME(cupti_record, copy_kind, theirs, copyKind); \
    SAME(cupti_record, source_memory, theirs, srcKind); \
    SAME(cupti_record, target_memory, theirs, dstKind)
#define EQUAL(ours, theirs) _Static_assert((int)ours == (int)theirs, #theirs)

SAME_TIMES(KERNEL);
SAME(cupti_record, kernel.device, KERNEL, deviceId);
SAME(cupti_record, kernel.correlation, KERNEL, correlationId);
SAME(cupti_record, kernel.name, KERNEL, name);
SAME_MEMORY(MEMCPY, memory);
SAME_KINDS(MEMCPY);
SAME_MEMORY(MEMSET, memory);
SAME_MEMORY(CUpti_ActivityMemcpyPtoP4, peer);
SAME_KINDS(CUpti_ActivityMemcpyPtoP4);
SAME(cupti_call, is_exit, CUpti_CallbackData, callbackSite);
SAME(cupti_call, result, CUpti_CallbackData, functionReturnValue);
SAME(cupti_call, correlation, CUpti_CallbackData, correlationId);
EQUAL(1, CUPTI_API_EXIT);
EQUAL(CUPTI_DRIVER_API, CUPTI_CB_DOMAIN_DRIVER_API);
EQUAL(CUPTI_RUNTIME_API, CUPTI_CB_DOMAIN_RUNTIME_API);
EQUAL(CUPTI_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY);
EQUAL(CUPTI_MEMSET, CUPTI_ACTIVITY_KIND_MEMSET);
EQUAL(CUPTI_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
EQUAL(CUPTI_PEER_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2);
EQUAL(CUPTI_PAGEABLE, CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
EQUAL(CUPTI_FLUSH_FORCED, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
EQUAL(CUPTI_MULTIPLE_SUBSCRIBERS, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
