"""A program that defines malloc itself, among others that do not."""

from support.stream import read_profile

SOURCE = """
#include <stddef.h>
void *__libc_malloc(size_t size);
void *malloc(size_t size) { return __libc_malloc(size); }
int main(void) { return 0; }
"""


def test_one_note_names_the_program_and_the_cause(profd, tmp_path):
    (tmp_path / "own.c").write_text(SOURCE)
    profd.processes.run("gcc", tmp_path / "own.c", "-o", tmp_path / "own_malloc")
    profd.run("record", "--mode=none", "-ealloc", "--alloc-interval=1G",
              "-o", tmp_path / "out.profd", "--",
              "sh", "-c", '"$0"; "$0"; /bin/true', tmp_path / "own_malloc")
    [note] = set(read_profile(tmp_path / "out.profd").notes)
    assert note.startswith("no native_allocation events from own_malloc: ")
