/* Takes the preload library out of the environment of a program that could not load it, or that
 * would pass it on unchecked. */
#include "agent/preload/inheritance.h"

#include <fcntl.h>
#include <limits.h>
#include <paths.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/abi/preload.h"
#include "agent/arch/system.h"
#include "agent/core/agent.h"
#include "agent/core/lookup.h"
#include "agent/core/sandbox.h"
#include "agent/core/text.h"
#include "agent/preload/program_head.h"

#define PRELOAD_PREFIX "LD_PRELOAD="
#define TRUST_PREFIX ABI_TRUSTED_FILTERS_VARIABLE "="
#define DEFAULT_PATH "/bin:/usr/bin"

static const char *own_path = "";
static char **first_environment;

/* The length of the first entry of a list that colons part, and in LD_PRELOAD spaces too. */
static size_t entry_length(const char *list, char other_separator)
{
	size_t length = 0;
	while (list[length] && list[length] != ':' && list[length] != other_separator)
		length++;
	return length;
}

static bool is_own_entry(const char *entry, size_t length)
{
	size_t name = strlen(PRELOAD_LIBRARY);
	return length >= name && text_after(entry + length - name, PRELOAD_LIBRARY) &&
	       (length == name || entry[length - name - 1] == '/');
}

static const char *find_own_entry(const char *list)
{
	for (size_t length; *list; list += length + !!list[length])
		if (is_own_entry(list, length = entry_length(list, ' ')))
			return list;
	return NULL;
}

/* The variable that names this library, or NULL. */
static char *const *find_preload(char *const environment[])
{
	for (const char *list; environment && *environment; environment++)
		if ((list = text_after(*environment, PRELOAD_PREFIX)) && find_own_entry(list))
			return environment;
	return NULL;
}

static bool trusts_launchers(char *const environment[])
{
	for (; *environment; environment++)
		if (strcmp(*environment, TRUSTED_LAUNCHERS_VARIABLE "=1") == 0)
			return true;
	return false;
}

/* @to has room for all of @variable. Returns whether any other library is left. */
static bool copy_without_own_entries(char *to, const char *variable)
{
	const char *list = variable + strlen(PRELOAD_PREFIX);
	char *start = (char *)memcpy(to, variable, list - variable) + (list - variable),
	     *end = start;
	for (size_t length; *list; list += length + !!list[length]) {
		if (is_own_entry(list, length = entry_length(list, ' ')) || !length)
			continue;
		if (end > start)
			*end++ = list[-1];
		end = (char *)memcpy(end, list, length) + length;
	}
	*end = '\0';
	return end > start;
}

static bool is_regular(const char *path, struct stat *status)
{
	return system_call(SYS_newfstatat, AT_FDCWD, path, status) == 0 && S_ISREG(status->st_mode);
}

static bool has_character(const char *text, size_t length, char wanted)
{
	while (length && *text != wanted)
		text++, length--;
	return length;
}

static size_t longest_entry(const char *list)
{
	size_t longest = 0;
	for (size_t length; *list; list += length + !!list[length])
		if ((length = entry_length(list, ':')) > longest && length < PATH_MAX)
			longest = length;
	return longest;
}

static const char *search_path(const char *name, const char *list, char *found, size_t room)
{
	for (size_t size = strlen(name) + 1, length;; list += length + 1) {
		length = entry_length(list, ':');
		if (length + 1 + size <= room) {
			memcpy(found, list, length);
			found[length] = '/';
			memcpy(found + length + !!length, name, size);
			if (is_regular(found, &(struct stat){ 0 }) &&
			    system_call(SYSTEM_ACCESS_CALL(found, X_OK)) == 0)
				return found;
		}
		if (!list[length])
			return name;
	}
}

/* By the real ids and with no capability, as after the exec of one that changed its user. */
static __attribute__((noinline)) bool is_readable(const char *path, size_t length)
{
	char *copy = memcpy(__builtin_alloca(length + 1), path, length);
	copy[length] = '\0';
	return system_call(SYSTEM_ACCESS_CALL(copy, R_OK)) == 0;
}

/* Why the program cannot have the library, or 0. An exec may run on a stack of one page, so no
 * path gets more room than it needs. */
static __attribute__((noinline)) enum abi_notice
find_obstacle(const char *program, bool searches, const char *variable, char *const environment[])
{
	if (profd_sandbox_for_exec() < 0)
		return ABI_NOTICE_CHILD_SANDBOXED;
	const char *entry = find_own_entry(variable + strlen(PRELOAD_PREFIX));
	size_t length = entry_length(entry, ' ');
	/* The loader expands words such as $LIB. */
	bool is_named_by_path =
		*entry == '/' && length < PATH_MAX && !has_character(entry, length, '$');
	if (!(is_named_by_path ? is_readable(entry, length)
			       : is_readable(own_path, strlen(own_path))))
		return ABI_NOTICE_CHILD_CUT_OFF;

	if (searches && !has_character(program, strlen(program), '/')) {
		const char *list = getenv("PATH") ?: DEFAULT_PATH;
		size_t room = longest_entry(list) + strnlen(program, NAME_MAX) + sizeof("/");
		program = search_path(program, list, __builtin_alloca(room), room);
	}
	struct stat status = { 0 };
	/* The loader of a setuid program skips a path in silence, but not a bare name. */
	bool is_setuid = is_regular(program, &status) && status.st_mode & (S_ISUID | S_ISGID);
	enum preload_fit fit = preload_fit(program, program_head_read);
	if (fit == PRELOAD_FOREIGN || (is_setuid && !is_named_by_path))
		return ABI_NOTICE_CHILD_FOREIGN;
	return fit == PRELOAD_STATIC && !trusts_launchers(environment) ? ABI_NOTICE_CHILD_STATIC
								       : 0;
}

static size_t count_variables(char *const environment[])
{
	size_t count = 0;
	while (environment[count])
		count++;
	return count;
}

int inheritance_pass_on(const char *program, bool searches, char *const environment[],
			program_starter *start, void *data)
{
	char *const *preload = program ? find_preload(environment) : NULL;
	enum abi_notice obstacle =
		preload ? find_obstacle(program, searches, *preload, environment) : 0;
	int filters = preload && !obstacle ? profd_sandbox_for_exec() : 0;
	if (!obstacle && filters <= 0)
		return start(data, environment);

	char **copy = __builtin_alloca((count_variables(environment) + 2) * sizeof(*copy)),
	     **end = copy;
	char *others = __builtin_alloca(strlen(*preload) + 1);
	char trust[sizeof(TRUST_PREFIX) + NUMBER_ROOM] = TRUST_PREFIX;
	for (char *const *each = environment; *each; each++)
		if (obstacle ? each != preload : !text_after(*each, TRUST_PREFIX))
			*end++ = *each;
		else if (obstacle && copy_without_own_entries(others, *each))
			*end++ = others;
	if (obstacle) {
		profd_notice(obstacle);
	} else {
		text_put_number(trust + strlen(trust), filters, 10);
		*end++ = trust;
	}
	*end = NULL;
	return start(data, copy);
}

/* One store changes it, so other threads may read the environment meanwhile. */
static void withhold_from_all(char **preload, enum abi_notice reason)
{
	static char others[PATH_MAX];
	if (strlen(*preload) >= sizeof(others))
		return;
	profd_notice(reason);
	copy_without_own_entries(others, *preload);
	*preload = others;
}

void inheritance_suit_shell(void)
{
	char **preload = (char **)find_preload(environ);
	enum abi_notice obstacle =
		preload ? find_obstacle(_PATH_BSHELL, false, *preload, environ) : 0;
	if (obstacle)
		withhold_from_all(preload, obstacle);
}

static bool has_go_note(const char *notes, size_t size)
{
	for (size_t at = 0; at + sizeof(ElfW(Nhdr)) + sizeof("Go") <= size;) {
		const ElfW(Nhdr) *note = (const void *)(notes + at);
		if (note->n_namesz == 4 && strcmp((const char *)(note + 1), "Go") == 0)
			return true;
		at += sizeof(*note) + ((note->n_namesz + 3UL) & -4) + ((note->n_descsz + 3UL) & -4);
	}
	return false;
}

/* With cgo an object exports the way into Go. Any other has a note with its build id. */
static bool is_go(const struct dl_phdr_info *info)
{
	const ElfW(Phdr) *segments = info->dlpi_phdr;
	for (size_t i = 0; i < info->dlpi_phnum; i++)
		if (segments[i].p_type == PT_NOTE && segments[i].p_vaddr &&
		    has_go_note((const char *)(info->dlpi_addr + segments[i].p_vaddr),
				segments[i].p_memsz))
			return true;
	const struct link_map *object = lookup_object(info);
	return object && lookup_in(object, "crosscall2");
}

void inheritance_start(void)
{
	const struct link_map *own = lookup_own_object();
	if (!own)
		return;
	own_path = own->l_name;
	first_environment = environ;
}

/* Go starts its children past libc, with a copy of the environment that the process began with. */
void inheritance_on_load(const struct dl_phdr_info *info)
{
	char **preload = (char **)find_preload(first_environment);
	if (preload && !trusts_launchers(first_environment) && is_go(info))
		withhold_from_all(preload, ABI_NOTICE_CHILDREN_OF_GO);
}
