/* The state that all parts of the agent share. */
#include "agent/core/agent.h"

struct agent agent;

void profd_notice(enum abi_notice notice)
{
	if (agent.control)
		atomic_fetch_or(&agent.control->header.notices, notice);
}

struct abi_control *profd_control(void)
{
	return agent_ready() ? agent.control : NULL;
}
