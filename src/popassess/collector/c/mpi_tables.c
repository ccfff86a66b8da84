/* What is remembered by an MPI handle, and the numbers that messages get on each channel. */
#include "mpi_call.h"

static struct handle_entry **link_to(struct handle_table *table, word handle)
{
    struct handle_entry **link = &table->buckets[(handle * UINT64_C(0x9E3779B97F4A7C15)) >> 50];
    while (*link && (*link)->handle != handle) link = &(*link)->next;
    return link;
}

struct handle_entry *find_handle(struct handle_table *table, word handle)
{
    return table->count ? *link_to(table, handle) : NULL;
}

struct handle_entry *remove_handle(struct handle_table *table, word handle)
{
    struct handle_entry **link = link_to(table, handle), *found = *link;
    if (!found) return NULL;
    *link = found->next;
    table->count--;
    return found;
}

void add_handle(struct handle_table *table, struct handle_entry *entry, word handle)
{
    struct handle_entry **link = link_to(table, handle);
    *entry = (struct handle_entry){ *link, handle };
    *link = entry;
    table->count++;
}

uint32_t next_in_sequence(struct sequences *table, uint64_t key, bool takes)
{
    size_t slot = key % COUNT(table->slots);
    while (table->slots[slot].key && table->slots[slot].key != key) slot = (slot + 1) % COUNT(table->slots);
    if (!table->slots[slot].key) {
        if (table->used == MAX_CHANNELS) return UNKNOWN_SEQUENCE;
        table->slots[slot].key = key;
        table->used_slots[table->used] = slot;
        STORE(table->used, table->used + 1);
    }
    uint32_t next = table->slots[slot].next;
    if (takes) table->slots[slot].next = (next + 1) % UNKNOWN_SEQUENCE;
    return next;
}
