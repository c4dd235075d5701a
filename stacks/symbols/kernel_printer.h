/* Has the kernel name one address at a time, through a tiny BPF program. That takes microseconds,
 * where printing all of /proc/kallsyms takes it some 50 ms. */
#pragma once

#include "stacks/symbols/kernel_names.h"

struct kernel_printer;

/* NULL without the right to load tracing programs, or before Linux 5.13. */
struct kernel_printer *kernel_printer_open(void);
void kernel_printer_free(struct kernel_printer *printer);

/* The function that holds @address. Its texts live until the next call. */
struct kernel_symbol kernel_printer_find(struct kernel_printer *printer, uint64_t address);
