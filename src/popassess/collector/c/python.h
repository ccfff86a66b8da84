/* The Python frames of the calling thread, read from CPython's own structures. */
#include "collector.h"

struct python_frame {
    name_id name; /* the function's qualified name, a line break, and its file */
    uint32_t line;
    bool is_entry; /* the outermost frame that one native call of the evaluation loop runs */
};

/* All zero unless the process holds an interpreter whose version is known. */
extern struct python_interpreter {
    uintptr_t loop_start, loop_end; /* the machine code of _PyEval_EvalFrameDefault */
} python;

/* Called once, as the process starts, and not in a signal handler. */
void find_python(void);

/* Innermost first. `interrupted` means that a signal may have caught the interpreter changing them. */
size_t python_frames(struct python_frame *frames, size_t most, bool interrupted);
