/* What profd says when the system refuses it memory, in place of a trap and a core dump. */
#pragma once

#include "base/text/fatal.h"

/* Allocates nothing. */
G_GNUC_NORETURN static inline void exit_for_lack_of_memory(void)
{
	fatal_exit("profd: there is not enough memory.\n"
		   "       Raise `ulimit -v`, or read less of a recording with --from and --to.\n");
}
