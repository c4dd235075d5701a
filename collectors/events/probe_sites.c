/* Turns addresses into offsets in the file, and checks what lies there. */
#include "collectors/events/probe_sites.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "base/failure.h"
#include "base/text/values.h"
#include "collectors/events/function_search.h"
#include "collectors/events/usdt_notes.h"
#include "stacks/arch/breakpoint.h"

static uint64_t offset_in(const Elf64_Phdr *segment, struct file_address address)
{
	return address.value - segment->p_vaddr + segment->p_offset;
}

/* Why there must be no breakpoint at @address; or NULL. */
static const char *find_danger(const struct kernel_event *event, const struct elf_file *file,
			       struct file_address address)
{
	const Elf64_Phdr *segment = elf_file_segment(file, address);
	if (!segment || !elf_segment_is_code(segment))
		return "it lies outside the file's code";
	if (segment->p_flags & PF_W)
		return "the program may write to that code";
	uint8_t code[BREAKPOINT_CONTEXT];
	size_t size = MIN(sizeof(code), segment->p_vaddr + segment->p_filesz - address.value);
	if (!elf_file_read(file, address, code, size))
		return "the file is cut short";
	return breakpoint_danger(code, size, event->kind == KERNEL_EVENT_USDT);
}

/* The kernel adds to two aligned bytes of data, which it finds by an offset of 32 bits. */
static uint64_t find_semaphore(const struct elf_file *file, struct file_address address)
{
	const Elf64_Phdr *segment = elf_file_segment(file, address);
	uint64_t offset = segment && segment->p_flags & PF_W ? offset_in(segment, address) : 0;
	return offset % 2 == 0 && offset <= UINT32_MAX ? offset : 0;
}

static gboolean add_site(struct kernel_event *event, const struct target_file *file, guint first,
			 struct file_address address, struct file_address semaphore, GError **error)
{
	const char *danger = find_danger(event, file->elf, address);
	uint64_t semaphore_offset = semaphore.value ? find_semaphore(file->elf, semaphore) : 0;
	if (!danger && semaphore.value && !semaphore_offset)
		danger = "its semaphore lies outside the file's data";
	if (danger)
		return collector_fail(error,
				      "a probe for %s at %#" PRIx64 " in %s is not safe: %s.\n"
				      "Name a function that calls it, or one that it calls.",
				      event->name, address.value, file->path, danger);
	uint64_t offset = offset_in(elf_file_segment(file->elf, address), address);
	for (guint i = first; i < event->sites->len; i++)
		if (g_array_index(event->sites, struct probe_site, i).offset == offset)
			return TRUE;
	if (event->sites->len == MOST_PROBE_SITES)
		return collector_fail(error,
				      "%s stands for more than %d places.\n"
				      "Name one file by its path, and one symbol or probe in it.",
				      event->name, MOST_PROBE_SITES);
	int copy = fcntl(file->elf->fd, F_DUPFD_CLOEXEC, 0);
	if (copy < 0)
		return collector_fail(error,
				      "%s takes more files than profd may open.\n"
				      "Raise the limit with `ulimit -n`.",
				      event->name);
	struct probe_site site = { copy, g_strdup(file->path), offset, semaphore_offset };
	g_array_append_val(event->sites, site);
	return TRUE;
}

static gboolean add_functions(struct kernel_event *event, const struct probe_target *target,
			      const struct target_file *file, struct suggestion *near,
			      GError **error)
{
	g_autoptr(GArray) entries =
		function_search(file, target->symbol_folders, event->what, near);
	for (guint i = 0, first = event->sites->len; i < entries->len; i++) {
		const struct function_entry *entry =
			&g_array_index(entries, struct function_entry, i);
		if (entry->is_unresolved)
			return collector_fail(
				error,
				"%s in %s is an IFUNC: the loader picks other code for it, and "
				"profd cannot tell which.\n"
				"Name the function that a CPU profile shows in its place.",
				event->what, file->path);
		if (!add_site(event, file, first, entry->address, (struct file_address){ 0 },
			      error))
			return FALSE;
	}
	return TRUE;
}

/* DTrace writes a dash for the two underscores. */
static bool note_matches(const char *typed, const char *name)
{
	g_autoptr(GString) glob = g_string_new(typed);
	g_string_replace(glob, "-", "__", 0);
	return fnmatch(typed, name, FNM_CASEFOLD) == 0 ||
	       fnmatch(glob->str, name, FNM_CASEFOLD) == 0;
}

static gboolean add_notes(struct kernel_event *event, const struct target_file *file,
			  struct suggestion *near, GError **error)
{
	g_autoptr(GArray) notes = usdt_notes_read(file->elf);
	for (guint i = 0, first = event->sites->len; i < notes->len; i++) {
		const struct usdt_note *note = &g_array_index(notes, struct usdt_note, i);
		g_autofree char *name = g_strjoin(":", note->provider, note->name, NULL);
		suggestion_consider(near, name);
		if (note_matches(event->where, note->provider) &&
		    note_matches(event->what, note->name) &&
		    !add_site(event, file, first, note->site, note->semaphore, error))
			return FALSE;
	}
	return TRUE;
}

static gboolean refuse_function(const struct kernel_event *event, const struct target_file *file,
				const struct suggestion *near, GError **error)
{
	bool is_address = g_str_has_prefix(event->what, "0x") ||
			  (strchr(event->what, '+') && !strstr(event->what, "operator"));
	g_autofree char *cure =
		is_address ? g_strdup("Give a function's name: only at its start is a breakpoint "
				      "known to be safe.")
			   : suggestion_cure(
				     near, "",
				     "Name the library that defines it. A static function needs "
				     "the file's "
				     "debug symbols, and one that is always inlined has no entry.");
	return usage_fail(error, "%s has no function \"%s\".\n%s", file->path, event->what, cure);
}

static gboolean refuse_note(const struct kernel_event *event, const struct probe_target *target,
			    const struct suggestion *near, GError **error)
{
	g_autofree char *cure = suggestion_cure(
		near, "usdt:",
		"List them with `profd events --probes PID|PROGRAM`. For one in a file that is "
		"loaded or run later, write usdt:FILE:PROVIDER:NAME.");
	return usage_fail(error, "there is no USDT probe %s:%s in %s%s.\n%s", event->where,
			  event->what, event->file ?: target->command ?: "the target's program",
			  event->file ? "" : " or its libraries", cure);
}

gboolean probe_sites_find(struct kernel_event *event, const struct probe_target *target,
			  GError **error)
{
	g_autoptr(GPtrArray) files = target_files_find(target, event->file);
	if (event->file && !files->len)
		return usage_fail(error,
				  "%s: no program or library \"%s\" can be read.\n"
				  "Give the path of a native ELF file, a program on PATH, or a "
				  "library's name such as libc.",
				  event->name, event->file);
	bool is_usdt = event->kind == KERNEL_EVENT_USDT;
	g_autofree char *typed = g_strjoin(":", event->where, event->what, NULL);
	g_auto(suggestion) near = suggestion_for(is_usdt ? typed : event->what);
	for (guint i = 0; i < files->len; i++) {
		if (is_usdt ? !add_notes(event, files->pdata[i], &near, error)
			    : !add_functions(event, target, files->pdata[i], &near, error)) {
			g_array_set_size(event->sites, 0);
			return FALSE;
		}
	}
	if (event->sites->len)
		return TRUE;
	return is_usdt ? refuse_note(event, target, &near, error)
		       : refuse_function(event, files->pdata[0], &near, error);
}
