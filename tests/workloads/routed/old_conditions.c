/* After a line of input, first calls the oldest version of glibc's condition variables, which keeps
 * a pointer where the present one keeps counts. */
#include <pthread.h>

#include "tests/workloads/workload.h"

__asm__(".symver pthread_cond_signal, pthread_cond_signal@GLIBC_2.2.5");

int main(void)
{
	static pthread_cond_t condition;
	await_cue("ready");
	pthread_cond_signal(&condition);
	await_cue(*(void **)&condition ? "done: old" : "done: new");
}
