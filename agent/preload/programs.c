/* Stands in front of every way in which libc starts a program. */
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/core/text.h"
#include "agent/preload/inheritance.h"
#include "agent/wrappers/next.h"

#define DESCRIPTOR_FOLDER "/proc/self/fd/"

struct exec {
	__typeof__(&execve) next;
	const char *program;
	char *const *words;
	int folder, flags;
	/* The form that was called, if that takes no environment. Another preloaded library may
	 * stand in front of it alone. */
	__typeof__(&execv) next_plain;
};

static int start_exec(void *data, char *const environment[])
{
	const struct exec *exec = data;
	if (exec->next_plain && environment == environ)
		return exec->next_plain(exec->program, exec->words);
	return exec->next(exec->program, exec->words, environment);
}

static int exec_path(const char *path, char *const words[], char *const environment[])
{
	struct exec exec = { .next = NEXT(execve), .program = path, .words = words };
	return inheritance_pass_on(path, false, environment, start_exec, &exec);
}

static int exec_name(const char *name, char *const words[], char *const environment[])
{
	struct exec exec = { .next = NEXT(execvpe), .program = name, .words = words };
	return inheritance_pass_on(name, true, environment, start_exec, &exec);
}

PROFD_API int execve(const char *path, char *const words[], char *const environment[])
{
	return exec_path(path, words, environment);
}

PROFD_API int execv(const char *path, char *const words[])
{
	struct exec exec = { NEXT(execve), path, words, .next_plain = NEXT(execv) };
	return inheritance_pass_on(path, false, environ, start_exec, &exec);
}

PROFD_API int execvpe(const char *name, char *const words[], char *const environment[])
{
	return exec_name(name, words, environment);
}

PROFD_API int execvp(const char *name, char *const words[])
{
	struct exec exec = { NEXT(execvpe), name, words, .next_plain = NEXT(execvp) };
	return inheritance_pass_on(name, true, environ, start_exec, &exec);
}

static int exec_list(__typeof__(&execve) exec, const char *program, const char *first, va_list rest,
		     bool has_environment)
{
	va_list counting;
	va_copy(counting, rest);
	size_t count = 1;
	for (const char *word = first; word; word = va_arg(counting, const char *))
		count++;
	va_end(counting);
	char **words = __builtin_alloca(count * sizeof(*words));
	words[0] = (char *)first;
	for (size_t i = 1; i < count; i++)
		words[i] = va_arg(rest, char *);
	return exec(program, words, has_environment ? va_arg(rest, char **) : environ);
}

#define EXEC_LIST(name, exec, has_environment)                                       \
	PROFD_API int name(const char *program, const char *first, ...)              \
	{                                                                            \
		va_list rest;                                                        \
		va_start(rest, first);                                               \
		int result = exec_list(exec, program, first, rest, has_environment); \
		va_end(rest);                                                        \
		return result;                                                       \
	}

EXEC_LIST(execl, exec_path, false)
EXEC_LIST(execle, exec_path, true)
EXEC_LIST(execlp, exec_name, false)

static int start_exec_at(void *data, char *const environment[])
{
	const struct exec *exec = data;
	if (!exec->program)
		return NEXT(fexecve)(exec->folder, exec->words, environment);
	return ((int (*)(int, const char *, char *const *, char *const *, int))NEXT_NAMED(
		"execveat"))(exec->folder, exec->program, exec->words, environment, exec->flags);
}

static int exec_at(struct exec *exec, char *const environment[])
{
	const char *rest = exec->program ?: "";
	if (exec->folder < 0 || *rest == '/')
		return inheritance_pass_on(rest, false, environment, start_exec_at, exec);
	char path[sizeof(DESCRIPTOR_FOLDER) + NUMBER_ROOM + NAME_MAX + 1] = DESCRIPTOR_FOLDER;
	char *end = text_put_number(path + strlen(path), exec->folder, 10);
	if (*rest) {
		*end = '/';
		memcpy(end + 1, rest, strnlen(rest, NAME_MAX));
	}
	return inheritance_pass_on(path, false, environment, start_exec_at, exec);
}

PROFD_API int fexecve(int fd, char *const words[], char *const environment[])
{
	return exec_at(&(struct exec){ .words = words, .folder = fd }, environment);
}

PROFD_API int exec_in_folder(int folder, const char *path, char *const words[],
			     char *const environment[], int flags) __asm__("execveat");
int exec_in_folder(int folder, const char *path, char *const words[], char *const environment[],
		   int flags)
{
	return exec_at(&(struct exec){ NULL, path ?: "", words, folder, flags, NULL }, environment);
}

struct spawn {
	__typeof__(&posix_spawn) next;
	pid_t *pid;
	const char *program;
	const posix_spawn_file_actions_t *actions;
	const posix_spawnattr_t *attributes;
	char *const *words;
};

static int start_spawn(void *data, char *const environment[])
{
	const struct spawn *spawn = data;
	return spawn->next(spawn->pid, spawn->program, spawn->actions, spawn->attributes,
			   spawn->words, environment);
}

#define SPAWN(name, searches)                                                                    \
	PROFD_API int name(pid_t *pid, const char *program,                                      \
			   const posix_spawn_file_actions_t *actions,                            \
			   const posix_spawnattr_t *attributes, char *const words[],             \
			   char *const environment[])                                            \
	{                                                                                        \
		struct spawn spawn = { NEXT(name), pid, program, actions, attributes, words };   \
		return inheritance_pass_on(program, searches, environment, start_spawn, &spawn); \
	}

SPAWN(posix_spawn, false)
SPAWN(posix_spawnp, true)

PROFD_API int system(const char *command)
{
	inheritance_suit_shell();
	return NEXT(system)(command);
}

PROFD_API FILE *popen(const char *command, const char *mode)
{
	inheritance_suit_shell();
	return NEXT(popen)(command, mode);
}
