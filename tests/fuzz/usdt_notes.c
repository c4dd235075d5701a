/* Reads any bytes as a section .note.stapsdt. No name may be longer than that. */
#include "collectors/events/usdt_notes.h"

#include <stdlib.h>

#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GArray) notes = usdt_notes_parse(data, size, size % 2 * 0x1000);
	for (guint i = 0; i < notes->len; i++) {
		const struct usdt_note *note = &g_array_index(notes, struct usdt_note, i);
		if (strlen(note->provider) + strlen(note->name) >= size)
			abort();
	}
	return 0;
}
