"""The project's own linters refuse what they are there for, and let the rest pass."""
import subprocess
import sys

import pytest

from support import ROOT


def lint(script, folder, source, line):
    """What the script says of a file that has this as its second line."""
    (folder / source).parent.mkdir(parents=True)
    (folder / source).write_text(f"/* A file. */\n{line}\n")
    done = subprocess.run([sys.executable, ROOT / "tests" / "lint" / script, source], cwd=folder,
                          capture_output=True, text=True)
    assert done.returncode == bool(done.stderr)
    assert not done.stderr or done.stderr.startswith(f"{source}:2: ")
    return done.stderr


@pytest.mark.parametrize("source, header, complaint", [
    ("collectors/bpf/a.c", "stacks/unwind/rule.h", ""),
    ("collectors/agent/a.c", "agent/arch/abi.h", ""),
    ("stacks/unwind/a.c", "arch/step.h", ""),
    ("stacks/arch/x86_64/a.c", "stacks/unwind/cfi.h", ""),
    ("stacks/a.c", "collectors/sample.h", "stacks/ may use only"),
    ("analysis/report/a.c", "arch/step.h", "analysis/ may use only"),
    ("collectors/a.c", "agent/arch/system.h", "collectors/ may use only"),
    ("stacks/target/a.c", "stacks/symbols/stubs.h", "stacks/target/ lies below stacks/symbols/"),
    ("stacks/arch/x86_64/a.h", "stacks/unwind/cfi.h", "stacks/arch/ lies below stacks/unwind/"),
    ("stacks/unwind/a.c", "stacks/arch/x86_64/step.h", "leave out the architecture's name"),
    ("agent/core/a.c", "agent/arch/x86_64/abi.h", "leave out the architecture's name"),
    ("daemon/new/a.c", "daemon/cli/options.h", "add its folder to LAYERS"),
])
def test_includes_point_one_way(tmp_path, source, header, complaint):
    said = lint("includes.py", tmp_path, source, f'#include "{header}"')
    assert complaint in said and bool(said) == bool(complaint)


@pytest.mark.parametrize("line, named", [
    ("g = start->values[REGISTER_R14];", "a register"),
    ("call = saved->orig_rax;", "a register"),
    ("/* After `push %rbp`. */", "a register"),
    ("if (call.kind == INSTRUCTION_CALL)", "an instruction"),
    ("#define BREAKPOINT 0xcc", "an instruction"),
    ("#define STACK_PAGE UINT64_C(4096)", "a page size"),
    ("size_t page_size = 0x1000;", "a page size"),
    ("if (header.e_machine != EM_X86_64)", "a processor"),
    ("system_call(SYS_open, path);", "a system call"),
])
def test_only_an_architectures_folder_names_it(tmp_path, line, named):
    assert f"names {named}" in lint("architecture.py", tmp_path, "stacks/unwind/a.c", line)
    assert not lint("architecture.py", tmp_path, "agent/arch/x86_64/a.c", line)


def test_generic_names_pass(tmp_path):
    line = "char text[4096]; f(REGISTER_SP, SMALLEST_PAGE, SYS_openat, EM_NONE, ITEM_A, script);"
    assert not lint("architecture.py", tmp_path, "stacks/arch/a.h", line)
