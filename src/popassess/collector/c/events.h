/* What the main thread did when, for replaying the run. These structures are part of the file format. */
#ifndef EVENTS_H
#define EVENTS_H
#include "tree.h"

#define GAP UINT32_MAX /* as a node: nothing is known from `start` to `end` */
#define UNKNOWN_SEQUENCE UINT32_MAX

struct span {
    uint64_t start, end;
    node_id node;
    uint32_t sequence;
};

enum event_type {
    PLAIN,
    SEND,
    SEND_MATCHED, /* a synchronous send completes */
    RECEIVE,
    PEEK, /* a probe finds the message that the next receive will take */
    MAY_PEEK, /* the same for a call that the library may or may not make wait */
    COLLECTIVE,
};
enum flow { ALL_TO_ALL, ROOT_TO_ALL, ALL_TO_ROOT, PREFIX };
enum role { MEMBER, IS_ROOT, BYSTANDER };

/* An MPI call has one event for each message or collective operation, all with the call's span. Both
 * ends give a message the same channel and sequence, so it can be matched without all that came before. */
struct event {
    struct span span;
    uint64_t posted; /* when a non-blocking operation began */
    uint64_t channel; /* or, for a collective operation, the communicator */
    uint32_t members;
    uint32_t type : 3, flow : 2, role : 2, is_remote_group : 1, position : 24;
};

void start_marks(int ranks);
void start_events(int ranks);
void add_event(const struct event *);

extern uint64_t last_call_end, events_paused_until;

/* Most events of a long run fall into a gap, and need not even be made. */
static inline bool is_event_wanted(uint64_t end)
{
    last_call_end = end;
    return end >= events_paused_until;
}

/* Removes the last event if it is that of a poll that found nothing, and gives the start of the wait. */
uint64_t resume_wait(uint64_t start);

/* The thread was sampled at a node, or spent `duration` there in a timed call. */
void mark_work(node_id, uint64_t start, uint64_t duration);

/* NULL while they are being thinned out. */
const struct event *all_events(size_t *count);
const struct span *all_marks(size_t *count);

#endif
