/* Walks the outermost level of protobuf's wire format, and leaves the rest to protobuf-c. */
#include "analysis/import/pprof_index.h"

#include "proto/stream_format.h"

#define MOST_ENTRIES (1u << 24)
#define LARGEST_ENTRY (4u << 20)
#define TOO_LARGE "an entry passes the limit of 4 MiB"

struct pprof_entry {
	uint32_t offset, size;
};

struct field {
	uint64_t number, type;
	const uint8_t *content, *end;
};

static bool take_varint(const uint8_t **at, const uint8_t *end, uint64_t *value)
{
	*value = 0;
	for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
		*value |= (uint64_t)(**at & 0x7f) << shift;
		if (*(*at)++ < 0x80)
			return true;
	}
	return false;
}

static bool read_field(const uint8_t *at, const uint8_t *end, struct field *field)
{
	uint64_t tag, size = 0;
	if (!take_varint(&at, end, &tag))
		return false;
	*field = (struct field){ .number = tag >> 3, .type = tag & 7 };
	if (field->type == PROTOBUF_C_WIRE_TYPE_64BIT || field->type == PROTOBUF_C_WIRE_TYPE_32BIT)
		size = field->type == PROTOBUF_C_WIRE_TYPE_64BIT ? 8 : 4;
	else if ((field->type != PROTOBUF_C_WIRE_TYPE_VARINT &&
		  field->type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) ||
		 !take_varint(&at, end, field->type ? &size : &tag))
		return false;
	if (size > (uint64_t)(end - at))
		return false;
	field->content = at;
	field->end = at + size;
	return true;
}

static const char *find_entries(struct pprof_index *index, const uint8_t *end, GByteArray *rest)
{
	struct field field;
	for (const uint8_t *at = index->bytes; at < end; at = field.end) {
		if (!read_field(at, end, &field) || !field.number)
			return "it is cut short, or is no protobuf message";
		if (field.end - at > LARGEST_ENTRY || rest->len > LARGEST_ENTRY)
			return TOO_LARGE;
		if (field.number < PPROF_SAMPLES || field.number >= PPROF_LIST_END) {
			g_byte_array_append(rest, at, field.end - at);
			continue;
		}
		if (field.type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
			return "a field has the wrong type";
		struct pprof_entry entry = { field.content - index->bytes,
					     field.end - field.content };
		if (g_array_append_val(index->entries[field.number], entry)->len > MOST_ENTRIES)
			return "a list passes the limit of 16,777,216 entries";
	}
	return NULL;
}

static struct pprof_entry entry_at(const struct pprof_index *index, enum pprof_list list,
				   guint position)
{
	return g_array_index(index->entries[list], struct pprof_entry, position);
}

static uint64_t id_of(const void *message, enum pprof_list list)
{
	if (list == PPROF_MAPPINGS)
		return ((const Pprof__Mapping *)message)->id;
	return list == PPROF_LOCATIONS ? ((const Pprof__Location *)message)->id
				       : ((const Pprof__Function *)message)->id;
}

static void find_ids(struct pprof_index *index, enum pprof_list list)
{
	for (guint i = 0; !index->fault && i < index->entries[list]->len; i++) {
		void *message = pprof_index_unpack(index, list, i);
		if (!message)
			return;
		bool is_new;
		key_table_intern(&index->ids[list], (struct key){ id_of(message, list), 0 },
				 &is_new);
		if (!is_new || !id_of(message, list))
			index->fault = "an id is 0 or is used twice, as where two profiles were "
				       "joined with cat";
		message_free(message);
	}
}

void pprof_index_init(struct pprof_index *index, const GByteArray *bytes)
{
	*index = (struct pprof_index){ .bytes = bytes->data };
	for (size_t list = PPROF_SAMPLES; list < PPROF_LIST_END; list++) {
		index->entries[list] = g_array_new(FALSE, FALSE, sizeof(struct pprof_entry));
		key_table_init(&index->ids[list]);
	}
	g_autoptr(GByteArray) rest = g_byte_array_new();
	index->fault = find_entries(index, bytes->data + bytes->len, rest);
	if (index->fault)
		return;
	if (!index->entries[PPROF_STRINGS]->len || entry_at(index, PPROF_STRINGS, 0).size)
		index->fault = "it has no table of strings";
	else if (!(index->rest = pprof__profile__unpack(NULL, rest->len, rest->data)))
		index->fault = "its heading does not parse";
	for (enum pprof_list list = PPROF_MAPPINGS; list <= PPROF_FUNCTIONS; list++)
		find_ids(index, list);
}

void pprof_index_clear(struct pprof_index *index)
{
	for (size_t list = PPROF_SAMPLES; list < PPROF_LIST_END; list++) {
		g_array_unref(index->entries[list]);
		key_table_clear(&index->ids[list]);
	}
	g_clear_pointer(&index->rest, message_free);
}

void *pprof_index_unpack(struct pprof_index *index, enum pprof_list list, guint position)
{
	static const ProtobufCMessageDescriptor *const descriptors[] = {
		[PPROF_SAMPLES] = &pprof__sample__descriptor,
		[PPROF_MAPPINGS] = &pprof__mapping__descriptor,
		[PPROF_LOCATIONS] = &pprof__location__descriptor,
		[PPROF_FUNCTIONS] = &pprof__function__descriptor,
	};
	struct pprof_entry entry = entry_at(index, list, position);
	void *message = protobuf_c_message_unpack(descriptors[list], NULL, entry.size,
						  index->bytes + entry.offset);
	if (!message)
		index->fault = "an entry does not parse";
	return message;
}

uint32_t pprof_index_find(struct pprof_index *index, enum pprof_list list, uint64_t id)
{
	uint32_t number = key_table_intern(&index->ids[list], (struct key){ id, 0 }, NULL);
	if (number <= index->entries[list]->len)
		return number;
	index->fault = "it uses a location, a function or a mapping that it does not define";
	return 0;
}

char *pprof_index_text(struct pprof_index *index, int64_t id)
{
	if ((uint64_t)id >= index->entries[PPROF_STRINGS]->len) {
		index->fault = "it uses a string that it does not hold";
		return g_strdup("");
	}
	struct pprof_entry entry = entry_at(index, PPROF_STRINGS, (guint)id);
	return g_strndup((const char *)index->bytes + entry.offset,
			 MIN(entry.size, STREAM_MAX_TEXT_SIZE + 1));
}
