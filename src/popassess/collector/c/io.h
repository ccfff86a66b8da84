/* What the wrappers of POSIX and of stdio share. */
#include "process.h"

struct io_call {
    int depth; /* 0 if the call is not measured */
    struct caller caller;
    name_id file;
};

struct io_call begin_io(const struct site *, struct caller, int descriptor);

/* `earlier_calls` only moved bytes in a buffer, and were too short to be timed. */
void end_io(struct io_call, int64_t bytes, uint64_t earlier_calls);
