/* Tells when CPUs may have come online. The kernel ends a CPU's own events when it goes offline, as
 * all but one do in a suspend, and says nothing of that. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct capture;
struct cpu_watch;

/* The numbers of the CPUs that are online, as ints in rising order. */
GArray *cpus_online(void);
/* Appends the CPUs below @limit of a list such as "0-3,8". */
void cpus_parse(const char *list, int limit, GArray *cpus);

/* Opens what is missing on @cpu, if anything. Returns 0 or an errno. */
typedef int cpu_coverer(void *data, int cpu);

/* Has @cover called for each CPU that is online, before the first drain after any change. */
struct cpu_watch *cpu_watch_new(struct capture *capture, cpu_coverer *cover, void *data);
void cpu_watch_free(struct cpu_watch *watch);
