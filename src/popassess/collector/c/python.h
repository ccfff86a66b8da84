/* The Python frames of the calling thread, read from CPython's own structures. */
#include "collector.h"

struct python_frame {
    name_id name; /* the function's qualified name, a line break, and its file */
    uint32_t line; /* 0 for an instruction that has none */
    bool is_entry; /* the outermost frame that one native call of the evaluation loop runs */
};

/* All zero unless the process holds an interpreter whose version is known. */
extern struct python_interpreter {
    uintptr_t loop_start, loop_end; /* the machine code of _PyEval_EvalFrameDefault */
    uintptr_t cold_start, cold_end; /* its rarely run part, where the compiler moved that elsewhere */
} python;

static inline bool is_python_loop(uintptr_t address)
{
    return (address >= python.loop_start && address < python.loop_end)
        || (address >= python.cold_start && address < python.cold_end);
}

/* Called once, as the process starts, and not in a signal handler. */
void find_python(void);

/* Innermost first. `interrupted` means that a signal may have caught the interpreter changing them.
 * None are given if they are caught half changed. */
size_t python_frames(struct python_frame *frames, size_t most, bool interrupted);
