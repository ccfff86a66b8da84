/* Where each thread stands and what it waits for, which explains a run that hangs or crashes. A thread describes
 * only itself, since its stack and its requests may be gone at any moment. See rank_file.py for the format. */
#ifndef STANDS_H
#define STANDS_H
#include "tree.h"
#include "unwind.h"

enum { MAX_WAITS = 1024, MAX_WAITS_IN_FILE = 4 * MAX_WAITS, MAX_MEMBERSHIPS = 1024, MAX_CHANNELS = 1 << 15 };
enum { ANY = -1 }; /* as a peer or a tag */
#define NO_NODE UINT32_MAX

enum wait_type { SENDS, SENDS_SYNCHRONOUSLY, RECEIVES, JOINS };

/* A message or a collective operation that is under way. The peer, or root, is a rank in its communicator. */
struct wait {
    uint64_t communicator, channel;
    int32_t peer, tag;
    uint32_t sequence; /* unknown until the call that starts it has returned */
    uint8_t type, flow, is_awaited, padding;
};

/* This process's place in a communicator. It outlasts the communicator, in which others may still wait. */
struct membership {
    uint64_t communicator;
    uint32_t rank, size, remote_size, collectives;
    node_id last_collective;
    uint8_t is_remote_group, is_world, is_in_use, padding;
};

/* How many messages were sent on a channel. Those received are counted under its complement. */
struct message_count { uint64_t channel, count; };

enum stand_flag { IS_MAIN = 1, WAS_ASKED = 2, IS_POLLING = 4, WAITS_MISSED = 8, IS_IN_CALL = 16 };

struct stand_entry {
    uint32_t column, flags, waits;
    node_id node; /* a call, or else the last place at which the thread was seen */
    uint64_t since; /* when the call began, or else when the thread last ran */
    uint64_t progress; /* when it last finished an MPI call, other than a poll in vain */
    uint64_t usual_ns; /* of the earlier calls from the same place */
};

enum ending_type { NO_ENDING, STOPPED, CRASH, STACK_OVERFLOW, ABORT, EXIT };

struct stands_header {
    uint32_t ending, code; /* a signal, or MPI_Abort's error code */
    uint32_t column;
    node_id node, call; /* the stack of the thread that ended the process, and the call that it was in */
    uint32_t has_thread_multiple;
    uint64_t time;
    uint64_t stands, waits, memberships, message_counts;
};

struct stands_record {
    struct stands_header header;
    const struct stand_entry *stands;
    const struct wait *waits;
    const struct membership *memberships;
    const struct message_count *message_counts;
};

/* Those since the thread last made progress, or worked. Its work is summed over one window at a time. */
struct vain_polls {
    uint64_t start, end, longest_gap, window, idle_at, worked_ns, checkpoint_ns;
    node_id node;
    unsigned in_window, noted;
};

struct mpi_call;

struct stand {
    const struct mpi_call *call; /* valid while an MPI call is on top of the thread's activities */
    uint64_t progress, ran_at;
    node_id seen_at;
    bool was_asked;
    struct vain_polls polls;
    uint64_t waits_since; /* the start of the call that `waits` are of */
    bool has_missed_waits;
    size_t wait_count;
    struct wait *waits;
};

struct thread;

/* stands.c */
void note_sample(struct thread *, uint64_t time);
void note_poll(struct thread *, const struct mpi_call *, bool was_waiting);
void note_stand(struct thread *, const ucontext_t *); /* in a process that is being stopped */
void ask_other_threads(void);
void keep_stands(void); /* as they were last described, while the program shuts down */
const struct stands_record *describe_stands(uint64_t time);

/* mpi_waits.c */
void list_waits(const struct mpi_call *, struct stand *);

/* mpi_communicators.c and mpi_messages.c */
const struct membership *all_memberships(uint64_t *count);
const struct message_count *all_message_counts(uint64_t *count);

/* endings.c. The first ending counts, since the others follow from it. */
extern struct stands_header ending;
bool note_ending(enum ending_type, int code, node_id); /* false if there already is one */
void note_exit(void);
void watch_own_stop(int signal), unwatch_own_stop(int signal);

/* crashes.c */
bool is_crash(int signal);
void watch_for_crash(int signal), unwatch_crash(int signal);
void review_crash(const struct thread *, const sigset_t *blocked);
void give_signal_stack(struct thread *), take_signal_stack(void);

#endif
