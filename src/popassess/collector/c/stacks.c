/* From a thread's stack to a node of the call tree. */
#include "thread.h"

#include "python.h"
#include "system.h"

enum {
    MAX_FRAMES = 192,
    MAX_SLOTS = 512,
    MAX_STEPS = 4096,
    MAX_STEPS_AT_END = 1 << 22, /* through a recursion that has filled the stack */
    KNOWN_ADDRESSES = 512,
    BUCKETS = 1024,
    MAX_CANDIDATES = 16
};
enum { MAIN_MEMORY = 1 << 20, WORKER_MEMORY = 1 << 15, LAUNCHING_MEMORY = 1 << 23 };

struct known_address {
    uintptr_t address;
    const struct binary *binary;
    struct rule rule;
};

struct return_slot { uintptr_t place, value; };

/* A stack whose return addresses are all where they were needs no unwinding. */
struct known_call {
    struct known_call *next;
    const struct site *site;
    struct caller caller;
    struct cell *scope, *cell;
    uint64_t python_hash; /* different Python code runs on the same native stack */
    size_t slot_count;
    struct return_slot slots[];
};

struct stack_cache {
    unsigned version;
    struct known_address addresses[KNOWN_ADDRESSES];
    struct known_call *calls[BUCKETS];
    frame frames[MAX_FRAMES + 2]; /* here, since a thread's stack may be small */
    struct python_frame python_frames[MAX_FRAMES];
    struct return_slot slots[MAX_SLOTS];
    size_t memory_size, memory_used;
    char *memory, first_memory[];
};

struct walk {
    struct stack_cache *cache;
    size_t frames, slots, python_count, python_used;
    bool is_interrupted, may_be_in_handler, is_complete, began_in_collector, is_last;
    uintptr_t caller_stack; /* of the innermost frame of the program */
};

struct stack_cache *make_stack_cache(bool is_main)
{
    size_t size = is_main ? MAIN_MEMORY : WORKER_MEMORY;
    struct stack_cache *cache = allocate_pages(sizeof *cache + size);
    if (!cache) return NULL;
    cache->memory = cache->first_memory;
    cache->memory_size = size;
    return cache;
}

static void forget_calls(struct stack_cache *cache)
{
    memset(cache->calls, 0, sizeof cache->calls);
    cache->memory_used = 0;
}

/* A framework launches its kernels from thousands of deep stacks, on any of its threads. */
static void enlarge(struct stack_cache *cache)
{
    char *memory = allocate_pages(LAUNCHING_MEMORY);
    if (!memory) return;
    cache->memory = memory;
    cache->memory_size = LAUNCHING_MEMORY;
}

static struct stack_cache *fresh_cache(const struct thread *thread)
{
    struct stack_cache *cache = thread->stacks;
    if (cache->version != LOAD(binaries_version)) {
        cache->version = binaries_version;
        memset(cache->addresses, 0, sizeof cache->addresses);
        forget_calls(cache);
    }
    return cache;
}

static const struct known_address *look_up(struct stack_cache *cache, uintptr_t address)
{
    struct known_address *known = &cache->addresses[(address ^ address >> 9) % KNOWN_ADDRESSES];
    if (known->address == address && known->binary) return known;
    const struct binary *binary = binary_at(address);
    if (!binary) return NULL;
    *known = (struct known_address){ address, binary, find_rule(binary, address) };
    return known;
}

static void add_frame(struct walk *walk, frame added)
{
    frame *frames = walk->cache->frames;
    bool is_recursion = walk->frames && frames[walk->frames - 1] == added;
    if (!is_recursion && walk->frames < MAX_FRAMES) frames[walk->frames++] = added;
}

/* The Python frames that one call of the evaluation loop runs take the place of its native frame. */
static void add_python_frames(struct walk *walk)
{
    while (walk->python_used < walk->python_count) {
        const struct python_frame *next = &walk->cache->python_frames[walk->python_used++];
        add_frame(walk, make_frame(PYTHON, next->name, next->line));
        if (next->is_entry) return;
    }
}

static void add_native_frame(struct walk *walk, const struct known_address *known)
{
    const struct binary *binary = known->binary;
    if (binary->role == PYTHON_INTERPRETER && walk->python_count) {
        if (is_python_loop(known->address)) add_python_frames(walk);
    } else if (walk->is_interrupted && !walk->frames && crowding() >= NO_LINES) {
        add_frame(walk,
                  make_frame(FUNCTION, binary->name, known->rule.function ? known->rule.function - binary->bias : 0));
    } else if (!walk->python_count || walk->python_used < walk->python_count) {
        add_frame(walk, make_frame(ADDRESS, binary->name, known->address - binary->bias));
    }
}

/* Above a timed call, a runtime's own frames would fill the tree and tell nothing. */
static bool is_shown(const struct walk *walk, enum binary_role role)
{
    return walk->is_interrupted
        || !(role == OPENMP_RUNTIME || role == CUDA_RUNTIME || (role == PYTORCH && walk->python_count));
}

static void walk_native_frames(const struct thread *thread, struct walk *walk, struct registers at, uintptr_t anchor)
{
    bool has_left_runtime = false;
    size_t max_steps = walk->is_last ? MAX_STEPS_AT_END : MAX_STEPS;
    for (size_t step = 0; step < max_steps && walk->frames < MAX_FRAMES; step++) {
        uintptr_t stack = at.value[STACK_POINTER], slot = 0;
        /* One byte before a return address is inside the call instruction, and so on the call's line. */
        const struct known_address *known = look_up(walk->cache, step ? at.pc - 1 : at.pc);
        if (!known) return;
        enum binary_role role = known->binary->role;
        if (anchor && ((step && stack >= anchor) || (role == OPENMP_RUNTIME && has_left_runtime))) {
            walk->is_complete = true;
            return;
        }
        if (role == COLLECTOR_CODE) {
            walk->began_in_collector |= !step;
        } else if (is_shown(walk, role)) {
            add_native_frame(walk, known);
        }
        if (role == PROGRAM_CODE || role == PYTHON_INTERPRETER || role == PYTORCH) {
            has_left_runtime = true;
            if (!walk->caller_stack) walk->caller_stack = stack;
        }
        if (stack < thread->stack_bottom || stack >= thread->stack_top) return; /* a coroutine's stack */
        bool is_assembly = !step && walk->is_interrupted && !known->rule.function;
        enum step result = is_assembly ? step_out_of_assembly(&at, known->binary, thread->stack_top)
                                       : step_to_caller(&at, &known->rule, thread->stack_top, &slot);
        if (is_assembly && result == STEPPED) add_frame(walk, make_frame(CUT, 0, 0));
        walk->is_complete = result == OUTERMOST;
        if (result != STEPPED) return;
        if (walk->slots < MAX_SLOTS) walk->cache->slots[walk->slots].place = slot;
        walk->slots++;
    }
}

/* Leaves the path in the cache's `frames`, after the `walk->frames` that are already there. */
static void walk_stack(struct thread *thread, struct walk *walk, struct registers at)
{
    uintptr_t anchor = top(thread)->anchor;
    /* In a team, the Python frames are already in the scope's path. */
    if (python.loop_start && !anchor)
        walk->python_count = python_frames(walk->cache->python_frames, MAX_FRAMES, walk->may_be_in_handler);
    walk_native_frames(thread, walk, at, anchor);
    while (walk->python_used < walk->python_count) add_python_frames(walk);
    if (!walk->frames || (!walk->is_complete && !walk->python_count))
        walk->cache->frames[walk->frames++] = make_frame(CUT, 0, 0);
}

static struct cell *cell_of_walk(struct thread *thread, const struct walk *walk)
{
    const struct cell *scope = top(thread)->scope;
    return cell_of_path(scope->node, walk->cache->frames, walk->frames, !walk->is_interrupted, scope->column);
}

__attribute__((noinline)) static struct cell *cell_from_here(struct thread *thread, struct walk *walk, frame last)
{
    struct registers here = { 0 };
    CAPTURE_REGISTERS(here);
    add_frame(walk, last);
    walk_stack(thread, walk, here);
    return cell_of_walk(thread, walk);
}

__attribute__((no_sanitize_address))
static void remember(struct known_call **bucket, const struct known_call *call, const struct walk *walk)
{
    struct stack_cache *cache = walk->cache;
    size_t size = sizeof *call + walk->slots * sizeof(struct return_slot);
    if (cache->memory_used + size > cache->memory_size) {
        if (call->site->kind == ACCELERATOR && cache->memory == cache->first_memory) enlarge(cache);
        forget_calls(cache);
    }
    struct known_call *added = (void *)&cache->memory[cache->memory_used];
    cache->memory_used += size;
    *added = *call;
    for (size_t i = 0; i < walk->slots; i++) {
        uintptr_t place = cache->slots[i].place;
        if (place >= call->caller.stack)
            added->slots[added->slot_count++] = (struct return_slot){ place, *(const uintptr_t *)place };
    }
    added->next = *bucket;
    *bucket = added;
}

__attribute__((no_sanitize_address)) static bool is_same_stack(const struct known_call *known)
{
    for (size_t i = 0; i < known->slot_count; i++)
        if (*(const uintptr_t *)known->slots[i].place != known->slots[i].value) return false;
    return true;
}

static uint64_t hash_python_frames(struct stack_cache *cache)
{
    uint64_t hash = 0;
    for (size_t i = python_frames(cache->python_frames, MAX_FRAMES, false); i--;)
        hash = mix(hash, (uint64_t)cache->python_frames[i].name << 32 | cache->python_frames[i].line);
    return hash;
}

struct cell *cell_of_call(struct thread *thread, const struct site *site, struct caller caller)
{
    struct stack_cache *cache = fresh_cache(thread);
    struct cell *scope = top(thread)->scope;
    bool has_python = python.loop_start && !top(thread)->anchor,
         is_remembered = !has_python || site->kind == ACCELERATOR;
    uint64_t python_hash = has_python && is_remembered ? hash_python_frames(cache) : 0;
    struct known_call **bucket =
        &cache->calls[((uintptr_t)caller.address ^ caller.stack >> 4 ^ python_hash ^ scope->node) % BUCKETS];
    size_t tried = 0;
    for (const struct known_call *known = *bucket; known && tried++ < MAX_CANDIDATES; known = known->next)
        if (known->caller.address == caller.address && known->caller.stack == caller.stack && known->site == site
            && known->scope == scope && known->python_hash == python_hash && is_same_stack(known))
            return known->cell;
    bool is_posix = (site->kind < MPI || site->kind > MPI_METADATA) && site->kind != ACCELERATOR;
    struct walk walk = { .cache = cache, .may_be_in_handler = is_posix };
    struct cell *cell = cell_from_here(thread, &walk, make_frame(CALL, intern_string(site->name), site->kind));
    struct known_call call = {
        .site = site, .caller = caller, .scope = scope, .cell = cell, .python_hash = python_hash
    };
    /* A program may hold an interpreter that this stack is not in, as LAMMPS does. */
    is_remembered |= !is_posix && !walk.python_count;
    if (walk.is_complete && walk.slots <= MAX_SLOTS && is_remembered) remember(bucket, &call, &walk);
    return cell;
}

struct cell *cell_of_team(struct thread *thread, uintptr_t *anchor)
{
    struct walk walk = { .cache = fresh_cache(thread) };
    struct cell *cell = cell_from_here(thread, &walk, make_frame(TEAM, 0, 0));
    *anchor = walk.caller_stack ? walk.caller_stack : thread->stack_top;
    return cell;
}

struct cell *cell_of_sample(struct thread *thread, struct registers at)
{
    struct walk walk = { .cache = fresh_cache(thread), .is_interrupted = true, .may_be_in_handler = true };
    walk_stack(thread, &walk, at);
    return walk.began_in_collector ? NULL : cell_of_walk(thread, &walk);
}

node_id node_of_stack(struct thread *thread, const struct registers *interrupted)
{
    struct walk walk = { .cache = fresh_cache(thread), .is_interrupted = true, .may_be_in_handler = true };
    struct registers here = { 0 };
    CAPTURE_REGISTERS(here);
    walk.is_last = true;
    walk_stack(thread, &walk, interrupted ? *interrupted : here);
    return cell_of_walk(thread, &walk)->node;
}
