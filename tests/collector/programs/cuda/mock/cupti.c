/* The offsets are those of CUpti_ActivityKernel10, CUpti_ActivityMemcpy6 and CUpti_CallbackData in CUDA 13.0. */
#include "mock.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { RECORD_BYTES = 216 };
#define PUT(place, offset, type, value) memcpy((place) + (offset), &(type){ value }, sizeof(type))

static void (*callback)(void *, uint32_t, uint32_t, const void *);
static void (*request)(char **, size_t *, size_t *), (*complete)(void *, uint32_t, char *, size_t, size_t);
static char is_enabled[1024], *buffer;
static size_t size, used;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void on_call(int id, int is_exit, uint32_t correlation)
{
    static const int success;
    _Alignas(8) char data[72] = { 0 };
    PUT(data, 0, uint32_t, is_exit);
    PUT(data, 24, const int *, &success);
    PUT(data, 64, uint32_t, correlation);
    if (callback && is_enabled[id]) callback(NULL, 1, id, data);
}

static void hand_over(void)
{
    if (buffer) complete(NULL, 0, buffer, size, used);
    buffer = NULL;
    used = size = 0;
}

static void on_operation(const char *kernel, uint64_t bytes, uint64_t start, uint64_t end, uint32_t correlation)
{
    if (getenv("MOCK_IS_SILENT")) return;
    pthread_mutex_lock(&lock);
    if (used + RECORD_BYTES > size) {
        hand_over();
        request(&buffer, &size, &(size_t){ 0 });
    }
    char *record = memset(buffer + used, 0, RECORD_BYTES);
    used += RECORD_BYTES;
    PUT(record, 0, uint32_t, kernel ? 10 : 1);
    PUT(record, 16, uint64_t, start);
    PUT(record, 24, uint64_t, end);
    PUT(record, kernel ? 92 : 44, uint32_t, correlation);
    if (kernel) PUT(record, 104, const char *, kernel);
    else memcpy(record + 4, "\1\1\3", 3), PUT(record, 8, uint64_t, bytes); /* from pageable memory to the device */
    pthread_mutex_unlock(&lock);
}

int cuptiActivityFlushAll(uint32_t flags)
{
    pthread_mutex_lock(&lock);
    hand_over();
    return pthread_mutex_unlock(&lock);
}

int cuptiActivityGetNextRecord(char *records, size_t valid, char **record)
{
    *record = *record ? *record + RECORD_BYTES : records;
    return *record < records + valid ? 0 : 12;
}

int cuptiSubscribe(void **subscriber, void *given, void *data)
{
    if (callback || getenv("MOCK_HAS_CLIENT")) return 39;
    callback = given;
    tool.on_call = on_call;
    return 0;
}

int cuptiUnsubscribe(void *subscriber)
{
    callback = NULL;
    return !memset(is_enabled, 0, sizeof is_enabled);
}

int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name)
{
    *name = id == LAUNCH ? "cuLaunchKernel" : id == COPY_IN ? "cuMemcpyHtoD_v2" : "cuCtxSynchronize";
    return domain != 1 || (id != LAUNCH && id != COPY_IN && id != SYNCHRONISE);
}

int cuptiGetTimestamp(uint64_t *ns)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return !(*ns = time.tv_sec * 1000000000ull + time.tv_nsec);
}

int cuptiGetVersion(uint32_t *version) { return !(*version = getenv("MOCK_VERSION") ? atoi(getenv("MOCK_VERSION")) : 130001); }
int cuptiEnableCallback(uint32_t enable, void *subscriber, uint32_t domain, uint32_t id) { return is_enabled[id] = enable, 0; }
int cuptiActivityRegisterCallbacks(void *first, void *second) { return request = first, complete = second, 0; }
int cuptiActivityEnable(uint32_t kind) { return getenv("MOCK_REFUSES") ? 27 : (tool.on_operation = on_operation, 0); }
int cuptiActivityDisable(uint32_t kind) { return tool.on_operation = NULL, 0; }
int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count) { return *count = !!getenv("MOCK_DROPS"), 0; }
