/* Recognises CPython by its exported symbols. profd checks the version and the anchor against the
 * file before it believes any frame. */
#include "agent/python/interpreter.h"

#include "agent/core/agent.h"
#include "agent/core/lookup.h"
#include "stacks/runtimes/python/layouts.h"

struct interpreter interpreter;

static uint16_t version_by_symbols(const struct link_map *object)
{
	const uint64_t *hex_version = lookup_in(object, "Py_Version");
	if (hex_version)
		return python_version_of(*hex_version, false);
	static const char landmarks[][24] = { PYTHON_LANDMARKS };
	uint16_t found = 0;
	while (found < PYTHON_LANDMARK_COUNT && lookup_in(object, landmarks[found]))
		found++;
	return found ? OLDEST_PYTHON + found - 1 : 0;
}

static const struct python_version *find_version(const struct link_map *object, const void *anchor,
						 size_t anchor_size)
{
	const struct python_description *start = anchor;
	bool is_described =
		anchor_size >= PYTHON_DESCRIPTION_ROOM && start->cookie == PYTHON_COOKIE;
	uint16_t version = is_described
				   ? python_version_of(start->hex_version, start->is_free_threaded)
				   : version_by_symbols(object);
	return python_find_version(version, is_described);
}

static void find_code(const struct dl_phdr_info *info, struct runtime_instance *instance)
{
	uint64_t start = 0, end = 0;
	for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
	     each++) {
		if (each->p_type != PT_LOAD || !(each->p_flags & PF_X))
			continue;
		start = end ? start : each->p_vaddr;
		end = each->p_vaddr + each->p_memsz;
	}
	instance->code_start = info->dlpi_addr + start;
	instance->code_size = end - start;
}

static void take_size(const ElfW(Sym) * symbol, void *size)
{
	*(size_t *)size = symbol->st_size;
}

/* Only the first counts: a second one's references usually lead to that. */
bool interpreter_on_load(const struct dl_phdr_info *info)
{
	const struct link_map *object = interpreter.image ? NULL : lookup_object(info);
	const uint64_t *anchor = object ? lookup_in(object, PYTHON_ANCHOR) : NULL;
	if (!anchor)
		return false;
	size_t size = 0;
	lookup_versions(object, PYTHON_ANCHOR, take_size, &size);
	const struct python_version *version = find_version(object, anchor, size);
	if (!version)
		return false;
	interpreter.is_under_valgrind = lookup_definer("_vgnU_freeres");
	interpreter.image = (uintptr_t)info->dlpi_phdr;
	interpreter.instance.anchor = (uintptr_t)anchor;
	interpreter.anchor_size = size;
	find_code(info, &interpreter.instance);
	for (size_t i = 0; i < PYTHON_LAYOUT_WORDS; i++)
		interpreter.instance.layout[i] = python_layout_word(version, anchor, i);
	interpreter.instance.version = version->version;
	interpreter.instance.kind = RUNTIME_PYTHON;
	if (version->version & PYTHON_FREE_THREADED)
		profd_notice(ABI_NOTICE_PYTHON_HEAP_UNSEEN);
	return true;
}

/* 256 KiB in 3.9, 1 MiB since, and 2 MiB with huge pages. */
void interpreter_on_mapping(size_t size)
{
	if (!(interpreter.instance.version & PYTHON_FREE_THREADED) &&
	    (size == 256 << 10 || size == 1 << 20 || size == 2 << 20))
		profd_notice(ABI_NOTICE_PYTHON_ARENAS);
}

void interpreter_on_unload(uintptr_t image)
{
	if (image == interpreter.image)
		interpreter = (struct interpreter){ 0 };
}
