/* Begins a span, and exits inside it. */
#include <profd/agent.h>

int main(void)
{
	profd_span_begin("stuck");
	return 0;
}
