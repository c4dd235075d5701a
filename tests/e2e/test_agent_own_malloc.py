"""A program that defines malloc itself, among others that do not."""

from support.stream import read_profile

SOURCE = """
#include <stddef.h>
void *__libc_malloc(size_t size);
void *malloc(size_t size) { return __libc_malloc(size); }
int main(void) { return 0; }
"""


def test_the_note_names_the_program(profd, tmp_path):
    (tmp_path / "own.c").write_text(SOURCE)
    profd.processes.run("gcc", tmp_path / "own.c", "-o", tmp_path / "own_malloc")
    profd.run("record", "--mode=none", "-ealloc", "-o", tmp_path / "out.profd", "--",
              "sh", "-c", '"$0"; "$0"; /bin/true', tmp_path / "own_malloc")
    [note] = {note for note in read_profile(tmp_path / "out.profd").notes if "itself" in note}
    assert note.startswith("no native_allocation events from own_malloc: ")
