/* A span, a label and a counter whose texts pass their limits, and others that just fit. */
#include <string.h>

#include <profd/agent.h>

static const char *repeat(const char *piece, size_t count)
{
	static char text[8192];
	size_t size = strlen(piece);
	for (size_t i = 0; i < count; i++)
		memcpy(text + i * size, piece, size + 1);
	return text;
}

int main(void)
{
	for (size_t more = 0; more < 2; more++) {
		profd_span_begin(repeat("s", 63 + more));
		profd_span_end();
		profd_label_set("key", repeat("\u00e9", 47 + more));
		profd_counter(repeat("c", 4095 + 2 * more), 1);
	}
}
