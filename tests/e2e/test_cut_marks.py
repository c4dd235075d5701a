"""What is too long or too deep to keep says that it was cut."""

import pytest

DEPTH = 140


def compile_program(processes, tmp_path, text):
    (tmp_path / "program.c").write_text(text)
    processes.run("gcc", "-O1", "-g", "program.c", "-o", "program")
    return tmp_path / "program"


def watch(profd, target):
    recording = profd.attach(target.pid)
    target.wait_for_cpu(0.1)
    return recording.stop()


def test_a_long_command_line(profd, processes, workload):
    target = processes.start(workload("spin.c"), 600, 1, "x" * 5000, "last")
    arguments = watch(profd, target).samples[-1].process.arguments
    assert arguments[1:3] == ["600", "1"] and arguments[-1].endswith("xxx...")


@pytest.mark.parametrize("is_inlined", [False, True])
def test_a_long_name(profd, processes, tmp_path, is_inlined):
    name = "n" * 5000
    kind = "inline __attribute__((always_inline))" if is_inlined else "__attribute__((noinline))"
    program = compile_program(processes, tmp_path, f"static {kind} void {name}(void) {{"
                              f" for (volatile int i;;) i = 0; }} int main(void) {{ {name}(); }}")
    assert watch(profd, processes.start(program)).under("main", "n" * 4093 + "...")


def test_too_many_inlined_calls(profd, processes, tmp_path):
    kind = "static inline __attribute__((always_inline)) void"
    text = f"{kind} f0(void) {{ for (volatile int i;;) i = 0; }}\n"
    text += "".join(f"{kind} f{i}(void) {{ f{i - 1}(); }}\n" for i in range(1, DEPTH))
    program = compile_program(processes, tmp_path, f"{text}int main(void) {{ f{DEPTH - 1}(); }}")
    assert watch(profd, processes.start(program)).under(
        "main", "[inlined calls left out]", *(f"f{i}" for i in reversed(range(126))))
