/* Feeds the service's request parser, as a connection does: the length first, then the rest. */
#include <stdlib.h>

#include "daemon/service/control_request.h"
#include "tests/fuzz/fuzzer.h"

/* What is accepted must survive the copy that a worker gets. */
static void check_accepted(const Profd__V1__Request *request)
{
	g_autoptr(GBytes) packed = wire_pack(&request->base);
	g_autoptr(Profd__V1__Request) again =
		request_parse(g_bytes_get_data(packed, NULL), g_bytes_get_size(packed), NULL);
	if (!again || again->kind_case != request->kind_case)
		abort();
}

/* Every refusal has a cure, and can be sent. */
static void check_refusal(const GError *error)
{
	if (!strchr(error->message, '\n'))
		abort();
	g_bytes_unref(wire_pack_refusal(error));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GError) error = NULL;
	if (request_missing(data, MIN(size, LENGTH_SIZE), &error) < 0)
		check_refusal(error);
	if (size < LENGTH_SIZE)
		return 0;
	/* Whatever the length claims, so that a change of size does not waste the input. */
	g_clear_error(&error);
	g_autoptr(Profd__V1__Request) request = request_parse(data, size, &error);
	if (request)
		check_accepted(request);
	else
		check_refusal(error);
	return 0;
}
