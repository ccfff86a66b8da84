/* The texts in a record: files, libraries, calls and Python functions. Adding one takes no lock. */
#include "collector.h"

enum { MAX_WORDS = 1 << 17, SLOTS = 1 << 16, HEADER_WORDS = 2 };

/* Each text is its hash, its length and its bytes, padded to whole words. */
static uint64_t words[MAX_WORDS];
static uint32_t used = HEADER_WORDS;
static name_id slots[SLOTS];

static name_id append(uint64_t hash, const char *text, size_t length)
{
    uint32_t size = HEADER_WORDS + (length + 7) / 8, id = LOAD(used);
    do {
        if (id + size > MAX_WORDS) return 0;
    } while (!__atomic_compare_exchange_n(&used, &id, id + size, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    words[id] = hash;
    words[id + 1] = length;
    memcpy(&words[id + HEADER_WORDS], text, length);
    return id;
}

name_id intern(const char *text, size_t length)
{
    if (!length) return 0;
    uint64_t hash = length;
    for (size_t i = 0; i < length; i++) hash = (hash ^ (unsigned char)text[i]) * UINT64_C(0x100000001B3);
    hash = mix(hash, 0);
    name_id added = 0;
    for (uint64_t slot = hash;; slot++) {
        name_id found = LOAD(slots[slot % SLOTS]);
        if (!found) {
            if (!added && !(added = append(hash, text, length))) return 0;
            if (__atomic_compare_exchange_n(&slots[slot % SLOTS], &found, added, false, __ATOMIC_ACQ_REL,
                                            __ATOMIC_ACQUIRE))
                return added;
        }
        if (words[found] == hash) return found;
    }
}

name_id intern_string(const char *text) { return text ? intern(text, strlen(text)) : 0; }

uint64_t name_hash(name_id id) { return words[id]; }

const void *all_names(size_t *bytes)
{
    *bytes = LOAD(used) * sizeof *words;
    return words;
}
