/* Lets a runtime raise its last events before a recording stops listening. */
#include <errno.h>
#include <linux/futex.h>

#include "agent/core/agent.h"

/* The last request that was handed to the runtime. */
static _Atomic uint32_t taken;

int profd_closing_wait(void)
{
	if (!agent_ready())
		return 0;
	struct abi_header *header = &agent.control->header;
	atomic_store(&header->answers_closings, true);
	uint32_t asked;
	while ((asked = atomic_load(&header->closings_asked)) == taken) {
		if (system_call(SYS_futex, &header->closings_asked, FUTEX_WAIT, asked) != -EPERM)
			continue;
		atomic_store(&header->answers_closings, false);
		return 0;
	}
	taken = asked;
	return 1;
}

void profd_closing_answer(void)
{
	if (agent_ready())
		atomic_store(&agent.control->header.closings_answered, taken);
}
