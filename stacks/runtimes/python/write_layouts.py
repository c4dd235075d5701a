"""write_layouts.py [--tasks] PYTHON...: prints layouts.c, or task_layouts.c, from the headers of
each interpreter.

Give one of each minor version. From 3.13, its headers also give the free-threaded layout."""
import subprocess
import sys
import tempfile
import textwrap

# For each field of struct python_layout, its value in C from a minor version on.
FIELDS: dict[str, dict[int, str]] = {
    "runtime_interpreters": {9: "AT(_PyRuntimeState, interpreters.head)"},
    "runtime_gil": {9: "AT(_PyRuntimeState, ceval.gil)", 12: "0"},
    "interpreter_next": {9: "AT(PyInterpreterState, next)"},
    "interpreter_threads": {9: "AT(PyInterpreterState, tstate_head)",
                            11: "AT(PyInterpreterState, threads.head)"},
    "interpreter_gil": {12: "AT(PyInterpreterState, ceval.gil)"},
    "interpreter_gc": {9: "AT(PyInterpreterState, gc)"},
    "gc_collecting": {9: "AT(struct _gc_runtime_state, collecting)"},
    "gil_size": {9: "sizeof(struct _gil_runtime_state)"},
    "gil_holder": {9: "AT(struct _gil_runtime_state, last_holder)"},
    "gil_locked": {9: "AT(struct _gil_runtime_state, locked)"},
    "state_next": {9: "AT(PyThreadState, next)"},
    "state_interpreter": {9: "AT(PyThreadState, interp)"},
    "state_thread": {9: "AT(PyThreadState, thread_id)"},
    "state_frame": {9: "AT(PyThreadState, frame)", 11: "0",
                    13: "AT(PyThreadState, current_frame)"},
    "state_cframe": {10: "AT(PyThreadState, cframe)", 13: "0"},
    "state_attachment": {13: "THREADED(AT(PyThreadState, state))"},
    "state_base_frame": {15: "AT(PyThreadState, base_frame)"},
    "cframe_frame": {11: "AT(_PyCFrame, current_frame)", 13: "0"},
    "cframe_previous": {11: "AT(_PyCFrame, previous)", 13: "0"},
    "frame_size": {9: "AT(PyFrameObject, f_lasti) + 8",
                   11: "AT(_PyInterpreterFrame, localsplus)"},
    "frame_code": {9: "AT(PyFrameObject, f_code)", 11: "AT(_PyInterpreterFrame, f_code)",
                   13: "AT(_PyInterpreterFrame, f_executable)"},
    "frame_previous": {9: "AT(PyFrameObject, f_back)", 11: "AT(_PyInterpreterFrame, previous)"},
    "frame_instruction": {9: "AT(PyFrameObject, f_lasti)",
                          11: "AT(_PyInterpreterFrame, prev_instr)",
                          13: "AT(_PyInterpreterFrame, instr_ptr)"},
    "frame_owner": {11: "AT(_PyInterpreterFrame, owner)"},
    "frame_is_entry": {11: "AT(_PyInterpreterFrame, is_entry)", 12: "0"},
    "frame_copy": {14: "THREADED(AT(_PyInterpreterFrame, tlbc_index))"},
    "code_size": {9: "sizeof(PyCodeObject)", 11: "AT(PyCodeObject, co_code_adaptive)"},
    "code_name": {9: "AT(PyCodeObject, co_name)", 11: "AT(PyCodeObject, co_qualname)"},
    "code_file": {9: "AT(PyCodeObject, co_filename)"},
    "code_lines": {9: "AT(PyCodeObject, co_lnotab)", 10: "AT(PyCodeObject, co_linetable)"},
    "code_first_line": {9: "AT(PyCodeObject, co_firstlineno)"},
    "code_first_traceable": {11: "AT(PyCodeObject, _co_firsttraceable)"},
    "code_version": {12: "AT(PyCodeObject, co_version)"},
    "code_copies": {14: "THREADED(AT(PyCodeObject, co_tlbc))"},
    "object_type": {9: "AT(PyObject, ob_type)"},
    "object_size": {9: "AT(PyVarObject, ob_size)"},
    "type_basic_size": {9: "AT(PyTypeObject, tp_basicsize)"},
    "bytes_data": {9: "AT(PyBytesObject, ob_sval)"},
    "text_state": {9: "AT(PyASCIIObject, state)"},
    "text_kind_bit": {9: "kind_bit()"},
    "text_ascii_data": {9: "sizeof(PyASCIIObject)"},
    "text_compact_data": {9: "sizeof(PyCompactUnicodeObject)"},
}

# The members of _Py_DebugOffsets that have the same.
DESCRIBED: dict[str, dict[int, str]] = {
    "runtime_interpreters": {13: "runtime_state.interpreters_head"},
    "interpreter_next": {13: "interpreter_state.next"},
    "interpreter_threads": {13: "interpreter_state.threads_head"},
    "interpreter_gil": {13: "interpreter_state.ceval_gil"},
    "interpreter_gc": {13: "interpreter_state.gc"},
    "gc_collecting": {13: "gc.collecting"},
    "state_next": {13: "thread_state.next"},
    "state_interpreter": {13: "thread_state.interp"},
    "state_thread": {13: "thread_state.thread_id"},
    "state_frame": {13: "thread_state.current_frame"},
    "state_base_frame": {15: "thread_state.base_frame"},
    "frame_size": {13: "interpreter_frame.localsplus"},
    "frame_code": {13: "interpreter_frame.executable"},
    "frame_previous": {13: "interpreter_frame.previous"},
    "frame_instruction": {13: "interpreter_frame.instr_ptr"},
    "frame_owner": {13: "interpreter_frame.owner"},
    "frame_copy": {14: "interpreter_frame.tlbc_index"},
    "code_size": {13: "code_object.co_code_adaptive"},
    "code_name": {13: "code_object.qualname"},
    "code_file": {13: "code_object.filename"},
    "code_lines": {13: "code_object.linetable"},
    "code_first_line": {13: "code_object.firstlineno"},
    "code_copies": {14: "code_object.co_tlbc"},
    "object_type": {13: "pyobject.ob_type"},
    "object_size": {13: "bytes_object.ob_size"},
    "bytes_data": {13: "bytes_object.ob_sval"},
    "text_state": {13: "unicode_object.state"},
    "text_ascii_data": {13: "unicode_object.asciiobject_size"},
}

# The same two for struct python_task_layout.
TASK_FIELDS: dict[str, dict[int, str]] = {
    "interpreter_modules": {9: "AT(PyInterpreterState, modules)",
                            12: "AT(PyInterpreterState, imports.modules)"},
    "state_loop": {9: "AT(PyThreadState, dict)",
                   13: "AT(_PyThreadStateImpl, asyncio_running_loop)", 14: "0"},
    "type_name": {9: "AT(PyTypeObject, tp_name)"},
    "type_flags": {9: "AT(PyTypeObject, tp_flags)"},
    "type_base": {9: "AT(PyTypeObject, tp_base)"},
    "type_dict_offset": {9: "AT(PyTypeObject, tp_dictoffset)"},
    "type_cached_keys": {9: "AT(PyHeapTypeObject, ht_cached_keys)"},
    "dict_used": {9: "AT(PyDictObject, ma_used)"},
    "dict_keys": {9: "AT(PyDictObject, ma_keys)"},
    "dict_values": {9: "AT(PyDictObject, ma_values)"},
    # Before 3.11, the header of a dict's keys is not installed.
    "keys_size": {9: "8", 11: "AT(PyDictKeysObject, dk_log2_index_bytes)"},
    "keys_kind": {11: "AT(PyDictKeysObject, dk_kind)"},
    "keys_count": {9: "32", 11: "AT(PyDictKeysObject, dk_nentries)"},
    "keys_indices": {9: "40", 11: "AT(PyDictKeysObject, dk_indices)"},
    "values_start": {11: "AT(PyDictValues, values)"},
    "dict_before": {11: "24", 13: "-MANAGED_DICT_OFFSET"},
    "set_mask": {9: "AT(PySetObject, mask)"},
    "set_table": {9: "AT(PySetObject, table)"},
    "int_digits": {12: "AT(PyLongObject, long_value.ob_digit)"},
    "generator_frame": {9: "AT(PyGenObject, gi_frame)", 11: "AT(PyGenObject, gi_iframe)"},
    "generator_state": {9: "AT(PyGenObject, gi_running)", 10: "AT(PyFrameObject, f_state)",
                        11: "AT(PyGenObject, gi_frame_state)"},
    "state_created": {10: "(uint8_t)FRAME_CREATED"},
    "state_executing": {10: "(uint8_t)FRAME_EXECUTING"},
    "frame_stack": {9: "AT(PyFrameObject, f_valuestack)", 11: "0"},
    "frame_stack_top": {9: "AT(PyFrameObject, f_stacktop)", 10: "AT(PyFrameObject, f_stackdepth)",
                        11: "AT(_PyInterpreterFrame, stacktop)",
                        14: "AT(_PyInterpreterFrame, stackpointer)"},
    "code_bytecode": {9: "AT(PyCodeObject, co_code)", 11: "0"},
}

TASK_DESCRIBED: dict[str, dict[int, str]] = {
    "interpreter_modules": {13: "interpreter_state.imports_modules"},
    "type_name": {13: "type_object.tp_name"},
    "type_flags": {13: "type_object.tp_flags"},
    "dict_keys": {13: "dict_object.ma_keys"},
    "dict_values": {13: "dict_object.ma_values"},
    "set_mask": {14: "set_object.mask"},
    "set_table": {14: "set_object.table"},
    "generator_frame": {14: "gen_object.gi_iframe"},
    "generator_state": {14: "gen_object.gi_frame_state"},
    "frame_stack_top": {14: "interpreter_frame.stackpointer"},
}

PROBE = r"""
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 13
#include <internal/pycore_object.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif
#define AT __builtin_offsetof
#ifdef Py_GIL_DISABLED
#define THREADED(value) value
#else
#define THREADED(value) 0
#endif
_Static_assert(AT(PyASCIIObject, length) == AT(PyVarObject, ob_size), "one field serves both");

static size_t kind_bit(void)
{
    PyASCIIObject kind = { .state.kind = 1 }, ascii = { .state = { .compact = 1, .ascii = 1 } };
    unsigned kind_mask, ascii_mask;
    memcpy(&kind_mask, &kind.state, sizeof(unsigned));
    memcpy(&ascii_mask, &ascii.state, sizeof(unsigned));
    if (ascii_mask != 24 * kind_mask)
        abort();
    return __builtin_ctz(kind_mask);
}
"""

HEAD = """\
/* write_layouts.py has made this from CPython's headers. */
#include "stacks/runtimes/python/{0}layouts.h"

// clang-format off
const struct python_{0}version python_{0}versions[PYTHON_VERSIONS] = {{"""


def output(*command: str, text: str | None = None) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True,
                          check=True).stdout


def of_version(table: dict[str, dict[int, str]], minor: int) -> dict[str, str]:
    return {field: values[max(first for first in values if first <= minor)]
            for field, values in table.items() if min(values) <= minor}


def members(values: dict[str, str], flags: list[str]) -> str:
    """The initialiser of a layout."""
    prints = "".join(f'printf("%zu ", (size_t)({value}));' for value in values.values())
    with tempfile.TemporaryDirectory() as folder:
        output("cc", *flags, "-w", "-xc", "-", "-o", f"{folder}/probe",
               text=f"{PROBE} int main(void) {{ {prints} }}")
        numbers = output(f"{folder}/probe").split()
    pairs = ", ".join(f".{field}={number}" for field, number in zip(values, numbers)
                      if number != "0")
    lines = textwrap.wrap(pairs or "0", 76)
    return "{ " + "\n\t    ".join(lines).replace("=", " = ") + " }"


def row(minor: int, include: str, is_free_threaded: bool, for_tasks: bool) -> str:
    fields, members_described = (TASK_FIELDS, TASK_DESCRIBED) if for_tasks else (FIELDS, DESCRIBED)
    flags = ["-I", include, "-I", f"{include}/internal", "-I", f"{include}/internal/mimalloc"]
    flags += ["-DPy_GIL_DISABLED"] * is_free_threaded
    described = {field: f"AT(_Py_DebugOffsets, {member})"
                 for field, member in of_version(members_described, minor).items()}
    return (f"\t{{ {minor}{' | PYTHON_FREE_THREADED' * is_free_threaded},\n"
            f"\t  {members(of_version(fields, minor), flags)},\n"
            f"\t  {members(described, flags)} }},")


def rows(python: str, for_tasks: bool) -> list[str]:
    ask = "import sys, sysconfig; print(sys.version_info.minor, sysconfig.get_path('include'))"
    number, include = output(python, "-c", ask).rstrip("\n").split(" ", 1)
    minor = int(number)
    return [row(minor, include, is_free_threaded, for_tasks)
            for is_free_threaded in ([False, True] if minor >= 13 else [False])]


if __name__ == "__main__":
    tasks = sys.argv[1] == "--tasks"
    print(HEAD.format("task_" * tasks),
          *(each for python in sys.argv[1 + tasks:] for each in rows(python, tasks)), "};",
          sep="\n")
