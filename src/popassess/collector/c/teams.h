/* OpenMP's parallel regions and tasks, whichever runtime reports them. Each function locks the thread. */
#include "process.h"

struct team *open_team(void); /* NULL if it is not measured */
void close_team(struct team *);

/* `anchor` is where the frames of the runtime end on this thread's stack, or 0 if that is not known. */
void join_team(const struct team *, unsigned number, uintptr_t anchor);
void wait_for_team(const struct team *); /* in the barrier that ends it */

int begin_task(uintptr_t anchor, const void *resumes); /* gives the depth to return to, or -1 */
void return_to(int depth);
