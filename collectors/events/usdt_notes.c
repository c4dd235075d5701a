/* Each note has three addresses, and then its provider, its name and its arguments as strings. */
#include "collectors/events/usdt_notes.h"

#include "base/byte_reader.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3
#define MOST_NOTES 100000

static void note_clear(void *data)
{
	struct usdt_note *note = data;
	g_free(note->provider);
	g_free(note->name);
}

static const char *take_string(struct bytes *bytes)
{
	const char *text = (const char *)bytes->at;
	return bytes_skip(bytes, strnlen(text, bytes->left) + 1) ? text : NULL;
}

static void add_note(GArray *notes, struct bytes body, uint64_t base)
{
	struct {
		uint64_t site, base, semaphore;
	} linked;
	if (!bytes_take(&body, &linked, sizeof(linked)))
		return;
	const char *provider = take_string(&body), *name = take_string(&body);
	if (!provider || !name)
		return;
	uint64_t shift = base && linked.base ? base - linked.base : 0;
	struct usdt_note note = { g_strdup(provider),
				  g_strdup(name),
				  { linked.site + shift },
				  { linked.semaphore ? linked.semaphore + shift : 0 } };
	g_array_append_val(notes, note);
}

GArray *usdt_notes_parse(const uint8_t *bytes, size_t size, uint64_t base)
{
	GArray *notes = g_array_new(FALSE, FALSE, sizeof(struct usdt_note));
	g_array_set_clear_func(notes, note_clear);
	Elf64_Nhdr header;
	struct bytes rest = { bytes, size };
	while (notes->len < MOST_NOTES && bytes_take(&rest, &header, sizeof(header))) {
		const uint8_t *owner = rest.at;
		if (!bytes_skip(&rest, ((size_t)header.n_namesz + 3) & ~(size_t)3))
			break;
		struct bytes body = { rest.at, header.n_descsz };
		if (!bytes_skip(&rest, body.left))
			break;
		bytes_skip(&rest, -body.left % 4);
		if (header.n_type == NOTE_TYPE && header.n_namesz == sizeof(NOTE_OWNER) &&
		    memcmp(owner, NOTE_OWNER, sizeof(NOTE_OWNER)) == 0)
			add_note(notes, body, base);
	}
	return notes;
}

GArray *usdt_notes_read(const struct elf_file *file)
{
	const Elf64_Shdr *base = elf_file_section(file, ".stapsdt.base");
	g_auto(file_view) view = { 0 };
	bool has_notes =
		elf_file_view_section(file, elf_file_section(file, ".note.stapsdt"), &view);
	return usdt_notes_parse(view.bytes, has_notes ? view.size : 0, base ? base->sh_addr : 0);
}
