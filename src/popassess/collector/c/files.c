/* Which file a call works on. */
#include "process.h"

#include "system.h"

enum { MAX_DESCRIPTORS = 4096, MAX_NAME = 400, NAME_BYTES = 1 << 19 };

static name_id names[MAX_DESCRIPTORS];

void forget_file(int descriptor)
{
    if (descriptor >= 0 && descriptor < MAX_DESCRIPTORS) names[descriptor] = 0;
}

/* A program that opens files without end must leave room for the names of its code. */
name_id name_of_path(const char *path, size_t length)
{
    size_t used;
    all_names(&used);
    if (used > NAME_BYTES || crowding() > ROOMY) return intern_string("(other files)");
    return length > MAX_NAME ? intern(path + length - MAX_NAME, MAX_NAME) : intern(path, length);
}

static name_id look_up(int descriptor)
{
    char link[40], path[1024];
    append_number(append_text(link, "/proc/self/fd/"), descriptor, 10);
    long length = syscall(SYS_readlinkat, AT_FDCWD, link, path, sizeof path - 1);
    if (length <= 0) return 0;
    path[length] = 0;
    if (*path == '/' && strncmp(path, "/dev/pts/", 9)) return name_of_path(path, length);
    if (descriptor <= 2) return intern_string(descriptor ? "(standard output)" : "(standard input)");
    return intern_string("(pipes and sockets)");
}

name_id name_of_descriptor(int descriptor)
{
    if (descriptor < 0) return 0;
    if (descriptor < MAX_DESCRIPTORS && names[descriptor]) return names[descriptor];
    int saved = errno;
    name_id name = look_up(descriptor);
    errno = saved;
    if (descriptor < MAX_DESCRIPTORS) names[descriptor] = name;
    return name;
}

/* Moves a call that has not ended yet to its file's node, below its own. */
void book_to_file(struct activity *call, name_id file, uint64_t bytes, uint64_t visits)
{
    if (file && crowding() < NO_PATHS)
        call->cell = cell_at(child_of(call->cell->node, make_frame(FILE_NAME, file, 0)), call->cell->column);
    call->cell->bytes += bytes;
    call->cell->visits += visits;
}
