/* Two hash tables of fixed size that only grow, so that any thread or signal handler can add to them. */
#include "tree.h"

enum { CAPACITY = MAX_CELLS, SLOTS = 2 * CAPACITY };

struct index {
    uint32_t used;
    uint32_t slots[SLOTS]; /* an entry's number plus one */
};

static struct node nodes[CAPACITY];
static struct cell cells[CAPACITY], spilled;
static struct index node_index, cell_index;
static bool has_overflowed;

enum crowding crowding(void)
{
    uint32_t used = LOAD(node_index.used) > LOAD(cell_index.used) ? node_index.used : cell_index.used;
    if (has_overflowed) return OVERFLOWED;
    return used > CAPACITY / 8 * 7 ? NO_PATHS : used > CAPACITY / 2 ? NO_LINES : ROOMY;
}

static bool allocate(struct index *index, uint32_t *entry)
{
    *entry = LOAD(index->used);
    while (*entry < CAPACITY)
        if (__atomic_compare_exchange_n(&index->used, entry, *entry + 1, true, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE))
            return true;
    has_overflowed = true;
    return false;
}

/* Should two threads add the same key at once, both entries stay, and the reader merges them. */
static void publish(struct index *index, uint64_t slot, uint32_t entry)
{
    for (uint32_t empty = 0;; slot++, empty = 0)
        if (__atomic_compare_exchange_n(&index->slots[slot % SLOTS], &empty, entry + 1, false,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED))
            return;
}

static uint64_t extend_hash(uint64_t hash, frame frame)
{
    const uint64_t name_bits = UINT64_C(0xFFFFF) << 40;
    return mix(hash + name_hash((frame & name_bits) >> 40), frame & ~name_bits);
}

static bool find_node(uint64_t hash, node_id *node)
{
    for (uint64_t slot = hash; (*node = LOAD(node_index.slots[slot % SLOTS])); slot++)
        if (nodes[--*node].hash == hash) return true;
    return false;
}

node_id child_of(node_id parent, frame frame)
{
    uint64_t hash = extend_hash(parent == NO_PARENT ? 0 : nodes[parent].hash, frame);
    node_id node;
    if (find_node(hash, &node)) return node;
    if (!allocate(&node_index, &node)) return parent == NO_PARENT ? 0 : parent;
    nodes[node] = (struct node){ .hash = hash, .frame = frame, .parent = parent };
    publish(&node_index, hash, node);
    return node;
}

node_id parent_of(node_id node) { return nodes[node].parent; }

name_id python_function_at(node_id node)
{
    return node != NO_PARENT && nodes[node].frame >> 60 == PYTHON ? nodes[node].frame >> 40 & 0xFFFFF : 0;
}

bool is_call_of_kind(node_id node, enum kind kind)
{
    return nodes[node].frame >> 60 == CALL && (uint32_t)nodes[node].frame == kind;
}

static struct cell *find_cell(node_id node, uint32_t column)
{
    uint32_t entry;
    for (uint64_t slot = mix(node, (uint64_t)column << 32); (entry = LOAD(cell_index.slots[slot % SLOTS])); slot++)
        if (cells[entry - 1].node == node && cells[entry - 1].column == column) return &cells[entry - 1];
    return NULL;
}

struct cell *cell_at(node_id node, uint32_t column)
{
    struct cell *found = find_cell(node, column);
    uint32_t entry;
    if (found) return found;
    if (!allocate(&cell_index, &entry)) return &spilled;
    cells[entry].node = node;
    cells[entry].column = column;
    publish(&cell_index, mix(node, (uint64_t)column << 32), entry);
    return &cells[entry];
}

struct cell *cell_of_path(node_id scope, const frame *frames, size_t count, size_t kept, uint32_t column)
{
    uint64_t hash = nodes[scope].hash;
    for (size_t i = count; i--;) hash = extend_hash(hash, frames[i]);
    node_id node;
    struct cell *known = find_node(hash, &node) ? find_cell(node, column) : NULL;
    if (known) return known;
    node = scope;
    if (crowding() >= NO_PATHS) {
        node = child_of(scope, make_frame(CUT, 0, 0));
        count = kept;
    }
    while (count--) node = child_of(node, frames[count]);
    return cell_at(node, column);
}

const struct node *all_nodes(size_t *count)
{
    *count = LOAD(node_index.used);
    return nodes;
}

const struct cell *all_cells(size_t *count)
{
    *count = LOAD(cell_index.used);
    return cells;
}
