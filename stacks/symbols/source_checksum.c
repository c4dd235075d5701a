/* Reads the headers of line tables, as section 6.2.4 of DWARF 5 lays them out. */
#include "stacks/symbols/source_checksum.h"

#include <dwarf.h>
#include <glib.h>
#include <limits.h>

/* The sizes of an address and a segment, the header's length, and five bytes about opcodes. */
#define FIXED_FIELDS_SIZE 11

/* A table of folders or files. */
struct entries {
	uint8_t field_count;
	struct {
		uint64_t content, form;
	} fields[UINT8_MAX];
	uint64_t count;
	bool has_checksums;
};

struct entry {
	const char *path;
	uint64_t folder;
	uint8_t checksum[SOURCE_CHECKSUM_SIZE];
};

static bool take_number(struct bytes *bytes, uint64_t *number)
{
	*number = 0;
	for (uint8_t shift = 0, byte; shift < 64 && bytes_take(bytes, &byte, 1); shift += 7) {
		*number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

static bool take_text(struct bytes *bytes, const char **text)
{
	*text = (const char *)bytes->at;
	const uint8_t *end = bytes->left ? memchr(bytes->at, 0, MIN(bytes->left, PATH_MAX)) : NULL;
	return end && bytes_skip(bytes, end + 1 - bytes->at);
}

static bool take_layout(struct bytes *header, struct entries *entries)
{
	entries->has_checksums = false;
	if (!bytes_take(header, &entries->field_count, 1) || !entries->field_count)
		return false;
	for (uint8_t i = 0; i < entries->field_count; i++) {
		if (!take_number(header, &entries->fields[i].content) ||
		    !take_number(header, &entries->fields[i].form))
			return false;
		entries->has_checksums |= entries->fields[i].content == DW_LNCT_MD5;
	}
	return take_number(header, &entries->count);
}

/* Knows the forms that compilers write. */
static bool take_field(struct bytes *header, struct bytes texts, uint64_t form, struct entry *value)
{
	uint32_t offset;
	switch (form) {
	case DW_FORM_string:
		return take_text(header, &value->path);
	case DW_FORM_line_strp:
		return bytes_take(header, &offset, sizeof(offset)) && bytes_skip(&texts, offset) &&
		       take_text(&texts, &value->path);
	case DW_FORM_udata:
		return take_number(header, &value->folder);
	case DW_FORM_data16:
		return bytes_take(header, value->checksum, sizeof(value->checksum));
	default:
		return false;
	}
}

static bool take_entry(struct bytes *header, struct bytes texts, const struct entries *entries,
		       struct entry *entry)
{
	*entry = (struct entry){ 0 };
	for (uint8_t i = 0; i < entries->field_count; i++) {
		struct entry value = { 0 };
		if (!take_field(header, texts, entries->fields[i].form, &value))
			return false;
		if (entries->fields[i].content == DW_LNCT_path)
			entry->path = value.path;
		else if (entries->fields[i].content == DW_LNCT_directory_index)
			entry->folder = value.folder;
		else if (entries->fields[i].content == DW_LNCT_MD5)
			memcpy(entry->checksum, value.checksum, sizeof(value.checksum));
	}
	return entry->path != NULL;
}

/* @wanted is canonical. The first folder is the one that the unit was compiled in. */
static bool is_wanted(const GPtrArray *folders, const struct entry *file, const char *wanted)
{
	const char *slash = strrchr(file->path, '/');
	if (file->folder >= folders->len ||
	    !g_str_has_suffix(wanted, slash ? slash + 1 : file->path))
		return false;
	g_autofree char *base = g_canonicalize_filename(folders->pdata[0], "/");
	g_autofree char *folder =
		g_canonicalize_filename(file->folder ? folders->pdata[file->folder] : ".", base);
	g_autofree char *path = g_canonicalize_filename(file->path, folder);
	return g_str_equal(path, wanted);
}

static enum checksum_verdict compare_in_unit(struct bytes header, struct bytes texts,
					     const char *wanted, const uint8_t *checksum)
{
	static const uint8_t none[SOURCE_CHECKSUM_SIZE];
	uint16_t version;
	uint8_t opcode_base;
	struct entries entries;
	if (!bytes_take(&header, &version, sizeof(version)) || version != 5 ||
	    !bytes_skip(&header, FIXED_FIELDS_SIZE) || !bytes_take(&header, &opcode_base, 1) ||
	    !bytes_skip(&header, (size_t)opcode_base - 1) || !take_layout(&header, &entries))
		return CHECKSUM_UNKNOWN;
	g_autoptr(GPtrArray) folders = g_ptr_array_new();
	struct entry entry;
	while (folders->len < entries.count && take_entry(&header, texts, &entries, &entry))
		g_ptr_array_add(folders, (void *)entry.path);
	if (folders->len < entries.count || !take_layout(&header, &entries) ||
	    !entries.has_checksums)
		return CHECKSUM_UNKNOWN;
	for (uint64_t i = 0; i < entries.count && take_entry(&header, texts, &entries, &entry); i++)
		if (memcmp(entry.checksum, none, sizeof(none)) != 0 &&
		    is_wanted(folders, &entry, wanted))
			return memcmp(entry.checksum, checksum, sizeof(none)) == 0
				       ? CHECKSUM_SAME
				       : CHECKSUM_DIFFERENT;
	return CHECKSUM_UNKNOWN;
}

enum checksum_verdict source_checksum_compare(struct bytes lines, struct bytes texts,
					      const char *path,
					      const uint8_t checksum[SOURCE_CHECKSUM_SIZE])
{
	g_autofree char *wanted = g_canonicalize_filename(path, "/");
	enum checksum_verdict verdict = CHECKSUM_UNKNOWN;
	/* Units may have been compiled from different versions of a header. One is enough. */
	for (uint32_t size; verdict != CHECKSUM_SAME && bytes_take(&lines, &size, sizeof(size)) &&
			    size <= lines.left;
	     bytes_skip(&lines, size))
		verdict = compare_in_unit((struct bytes){ lines.at, size }, texts, wanted, checksum)
				  ?: verdict;
	return verdict;
}
