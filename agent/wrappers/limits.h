/* Where the library that holds the wrappers of prctl() and syscall() has more to do. */
#pragma once

/* Before the program sets no_new_privs or a seccomp filter, if it is defined. */
__attribute__((weak, visibility("hidden"))) void limits_before_confinement(void);
