"""Run with harness.c preloaded, by any CPython from 3.8. Compares its frames with the interpreter's own."""

import asyncio
import ctypes
import sys
import threading

harness = ctypes.CDLL(None)  # its calls release the GIL
harness.stack_text.restype = ctypes.c_char_p
harness.stack_text.argtypes = [ctypes.c_size_t, ctypes.c_bool]
harness.count_with.argtypes = [ctypes.c_void_p, ctypes.c_void_p]
harness.forbidden_page.restype = ctypes.c_void_p


def check(most=128):
    """Gives the names of the entry frames."""
    for interrupted in (False, True):
        text, frame, line = harness.stack_text(most, interrupted), sys._getframe(), sys._getframe().f_lineno
        expected = []
        while frame:
            code = frame.f_code
            name = getattr(code, "co_qualname", code.co_name)
            file = code.co_filename.replace("\udcff", "\ufffd")
            expected.append((frame.f_lineno if expected else line, name, file))
            frame = frame.f_back
        rows = [row.split("\n") for row in text.decode().split("\f")[:-1]]
        found = [(int(line), name, file) for line, _, name, file in rows]
        assert found == expected[:most], (found, expected)
    return [name for _, is_entry, name, _ in rows if is_entry == "1"]


class Größe:
    def __init__(self):
        check()

    def 計算(self, depth):  # noqa: N802
        return self.計算(depth - 1) if depth else check()


class FileName(str):
    pass


def generator():
    yield check()
    yield from (check() for _ in range(2))


async def coroutine(depth):
    await asyncio.sleep(0)
    return await coroutine(depth - 1) if depth else check()


def from_native_code(_):
    return check()


def check_language():
    for _ in range(100):  # often enough for the interpreter to specialise the calls
        Größe().計算(3)
        list(generator())
    Größe().計算(200)
    check(most=1)
    asyncio.run(coroutine(3))
    (entries,) = map(from_native_code, [0])
    inlined = sys.version_info >= (3, 11)
    everything = ["check", "from_native_code", "check_language", "<module>"]
    assert entries == (["from_native_code", "<module>"] if inlined else everything), entries
    far_apart = "x = 1\n" * 300 + "\n" * 5000 + "max(\n" + "\n" * 300 + "check(), key=check_and_count)"
    for file in ("é.py", "\U0001f40d.py", "\udcff.py", FileName("a.py"), FileName("計.py"), ""):
        exec(compile(far_apart, file, "exec"), {"check": check, "check_and_count": lambda _: len(check())})


def check_reused_addresses():
    code = from_native_code.__code__
    for number in range(300):
        exec(compile("\n" * (number % 7) + "check()", "same.py", "exec"))
        exec(compile("check()", f"file{number}.py", "exec"))
        type(check)(code.replace(co_firstlineno=number + 1), globals())(0)


def check_threads():
    done = []
    threads = [threading.Thread(target=lambda: done.append(check_reused_addresses())) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(done) == 3


def check_garbage():
    """Point the thread's state at things that are no frames."""
    ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
    offset = 24 if sys.version_info < (3, 11) else 56 if sys.version_info < (3, 13) else 72
    slot = ctypes.pythonapi.PyThreadState_Get() + offset
    circle = (ctypes.c_void_p * 32)()
    circle[:] = [ctypes.addressof(circle)] * 32
    for value in (8, 4097, 2**64 - 8, 2**63, harness.forbidden_page(), id(check), ctypes.addressof(circle)):
        assert harness.count_with(slot, value) == 0, value


def walk_until_the_end():
    while True:
        harness.stack_text(128, False)


check_language()
check_reused_addresses()
check_threads()
check_garbage()
threading.Thread(target=walk_until_the_end, daemon=True).start()
assert ctypes.c_long.in_dll(harness, "samples_with_frames").value > 0
print("checked")
