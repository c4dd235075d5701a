/* Serves 1,000 requests, of which number 700 is slow: it computes, and then waits.
 * Usage: one_slow_request SECONDS_COMPUTING SECONDS_WAITING. Prints how long that one waited. */
#include <profd/agent.h>

#include "workload.h"

#define REQUESTS 1000
#define SLOW_REQUEST 700

FRAMELESS void nap(int64_t nanoseconds)
{
	nanosleep(&(struct timespec){ nanoseconds / SECOND, nanoseconds % SECOND }, NULL);
}

FRAME static void await_request(void)
{
	nap(100 * MICROSECOND);
}

FRAME static void render(void)
{
	burn(200 * MICROSECOND);
}

FRAME static void rebuild_index(int64_t nanoseconds)
{
	burn(nanoseconds);
}

FRAME static void fetch_prices(int64_t nanoseconds)
{
	int64_t start = clock_now(CLOCK_MONOTONIC);
	nap(nanoseconds);
	printf("%f\n", (double)(clock_now(CLOCK_MONOTONIC) - start) / SECOND);
}

FRAME static void serve(int number, char **lengths)
{
	char label[16];
	snprintf(label, sizeof(label), "%d", number);
	profd_label_set("request", label);
	profd_span_begin("request");
	profd_span_begin("lookup");
	if (number == SLOW_REQUEST) {
		rebuild_index(parse_seconds(lengths[0]));
		fetch_prices(parse_seconds(lengths[1]));
	}
	profd_span_end();
	render();
	profd_span_end();
}

int main(int argc, char **argv)
{
	for (int number = 1; number <= REQUESTS; number++) {
		await_request();
		serve(number, argv + 1);
	}
}
