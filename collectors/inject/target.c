/* Reads procfs, and the dynamic symbols of the files that the process has loaded. */
#include "collectors/inject/target.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>

#include "agent/abi/preload.h"
#include "agent/abi/routing.h"
#include "base/account.h"
#include "base/descriptor.h"
#include "base/failure.h"
#include "collectors/kernel_settings.h"
#include "collectors/ptrace/stopper.h"
#include "stacks/target/image/elf_symbols.h"
#include "stacks/target/image/image_source.h"
#include "stacks/target/image/safe_open.h"
#include "stacks/target/root_folder.h"

#define RESTART_IT "Restart it under `profd record`, or with LD_PRELOAD=" PRELOAD_LIBRARY "."
#define LINK_IT "Link it dynamically, for 64-bit glibc. Without --inject, profd still samples it."
#define LARGEST_LOADER_STATE (64 << 10)
#define SIGNAL_BIT(number) (1ull << ((number)-1))
/* A thread in setuid() waits for this signal's handler, and holds a lock that dlopen() needs. */
#define GLIBC_SETXID_SIGNAL (__SIGRTMIN + 1)
/* The kernel kills a thread that has a fault's signal blocked. */
#define UNDELAYED_SIGNALS                                                                     \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | \
	 SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(GLIBC_SETXID_SIGNAL))

/* In the order in which the loader's state has them. */
enum loader_lock { LOAD_LOCK, LIST_LOCK, LOADER_LOCKS };

struct loaded_file {
	struct image *image;
	/* What to add to a file address. */
	uint64_t base;
};

struct loaded_files_of_note {
	struct loaded_file libc, loader, program;
	bool has_second_libc, has_sanitizer, has_musl;
};

bool image_exports(struct image *image, const char *name)
{
	const struct elf_file *file = image_file(image);
	return file && elf_file_find_export(file, name, &(Elf64_Sym){ 0 });
}

/* With no value where it is missing. */
static Elf64_Sym export_of(struct loaded_file file, const char *name)
{
	Elf64_Sym symbol;
	return elf_file_find_export(image_file(file.image), name, &symbol) ? symbol
									   : (Elf64_Sym){ 0 };
}

static uint64_t address_of(struct loaded_file file, const char *name)
{
	uint64_t value = export_of(file, name).st_value;
	return value ? file.base + value : 0;
}

gboolean inject_target_check_thread(const struct inject_target *target, pid_t tid, GError **error)
{
	g_autofree char *status = procfs_read(NULL, "%d/task/%d/status", target->pid, tid);
	if (status && strstr(status, "\nSeccomp:") && !strstr(status, "\nSeccomp:\t0\n"))
		return collector_fail(
			error,
			"its thread %d is under a seccomp filter, which might kill it "
			"for the agent's system calls.\n" RESTART_IT,
			tid);
	if (status && status_has_shadow_stack(status))
		return collector_fail(error, "it has shadow stacks, which let no thread leave its "
					     "way.\n" RESTART_IT);
	return TRUE;
}

gboolean inject_target_check_state(struct inject_target *target, GError **error)
{
	pid_t live = procfs_live_thread(target->pid);
	struct task_status status;
	if (!live || !procfs_status(target->pid, live, &status))
		return collector_fail(error, "it has exited.\nStart a short program with `profd "
					     "record -- COMMAND`.");
	if (target->stub &&
	    !target_memory_read(&target->memory.memory, target->stub, &(char){ 0 }, 1))
		return collector_fail(error, "it has just ended its program.\nTry again, if it has "
					     "gone on to another.");
	g_autofree char *tracer = scope_describe_tracer(target->pid);
	if (tracer)
		return collector_fail(error, "%s.\nDetach that first.", tracer);
	if (status.state == 'T')
		return collector_fail(error, "it is stopped.\nContinue it with `kill -CONT %d`.",
				      target->pid);
	return TRUE;
}

static gboolean check_threads(const struct inject_target *target, GError **error)
{
	g_autoptr(GArray) tids = procfs_list_threads(target->pid);
	for (guint i = 0; i < tids->len; i++)
		if (!inject_target_check_thread(target, g_array_index(tids, pid_t, i), error))
			return FALSE;
	return TRUE;
}

/* A runtime that gcc links statically exports only the functions that it intercepts. */
static bool is_sanitizer(struct image *image, bool is_program)
{
	static const char *const names[] = { "__asan_init", "__hwasan_init", "__lsan_do_leak_check",
					     "__msan_init", "__tsan_init" };
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (image_exports(image, names[i]))
			return true;
	return is_program && image_exports(image, "malloc") &&
	       image_exports(image, "pthread_create") && image_exports(image, "pthread_join");
}

/* Opens every file, so that no stop has to wait for that. */
static struct loaded_files_of_note find_files(struct process *process, pid_t tid)
{
	struct loaded_files_of_note found = { 0 };
	struct task_status status = { 0 };
	procfs_status(process->pid, tid, &status);
	for (guint i = 0; i < process->space.mappings->len; i++) {
		struct frame frame;
		const struct mapping *mapping = process_locate(
			process, address_space_at(&process->space, i)->file.start, &frame);
		if (!mapping || !mapping->image || !image_file(mapping->image))
			continue;
		struct loaded_file file = { mapping->image, -mapping->bias };
		image_eh_frame(file.image);
		if (image_exports(file.image, "gnu_get_libc_version")) {
			found.has_second_libc |= found.libc.image && found.libc.base != file.base;
			found.libc = file;
		}
		if (image_exports(file.image, "_rtld_global"))
			found.loader = file;
		if (mapping->file.end.value > status.code_start.value &&
		    mapping->file.start.value < status.code_end.value)
			found.program = file;
		found.has_sanitizer |= is_sanitizer(file.image, file.image == found.program.image);
		found.has_musl |= image_exports(file.image, "__dls3");
	}
	return found;
}

static bool is_foreign(pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/exe", tid);
	auto_close int file = open(path, O_RDONLY | O_CLOEXEC);
	Elf64_Ehdr header;
	return read(file, &header, sizeof(header)) == sizeof(header) &&
	       (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != ELF_MACHINE);
}

static bool has_interpreter(struct image *image)
{
	const struct elf_file *file = image_file(image);
	for (size_t i = 0; i < file->segment_count; i++)
		if (file->segments[i].p_type == PT_INTERP)
			return true;
	return false;
}

static gboolean check_files(const struct loaded_files_of_note *files, GError **error)
{
	struct image *program = files->program.image;
	if (files->has_musl)
		return collector_fail(error, "it runs on musl.\n" LINK_IT);
	/* The loader itself can be run as a program. */
	if (program && program != files->loader.image && !has_interpreter(program))
		return collector_fail(error, "it is linked statically.\n" LINK_IT);
	if (!files->libc.image || !files->loader.image)
		return collector_fail(
			error, "profd finds no glibc among the files that it can read.\nIf "
			       "that was upgraded since the program's start, run with sudo.");
	if (files->has_sanitizer)
		return collector_fail(error, "it is built with a sanitizer, which owns its "
					     "allocator.\nUse a build without one.");
	if (files->has_second_libc)
		return collector_fail(error, "it has two C libraries, as after dlmopen() or with "
					     "LD_AUDIT.\n" RESTART_IT);
	if (!image_exports(files->libc.image, "dlopen"))
		return collector_fail(error, "its glibc is older than 2.34, and cannot safely load "
					     "a library that uses threads.\n" RESTART_IT);
	return TRUE;
}

static bool is_recursive_mutex(const pthread_mutex_t *mutex)
{
	return mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP && !mutex->__data.__list.__prev &&
	       !mutex->__data.__list.__next;
}

/* Their place in the loader's state differs between versions. They are its first two recursive
 * mutexes that lie side by side. */
static uint64_t find_loader_locks(struct inject_target *target, struct loaded_file loader)
{
	uint64_t start = address_of(loader, "_rtld_global");
	size_t size = MIN(export_of(loader, "_rtld_global").st_size, LARGEST_LOADER_STATE);
	g_autofree uint8_t *state = g_malloc(size);
	if (!target_memory_read(&target->memory.memory, start, state, size))
		return 0;
	pthread_mutex_t locks[LOADER_LOCKS];
	for (size_t at = 0; at + sizeof(locks) <= size; at += sizeof(void *)) {
		memcpy(locks, state + at, sizeof(locks));
		if (is_recursive_mutex(&locks[LOAD_LOCK]) && is_recursive_mutex(&locks[LIST_LOCK]))
			return start + at;
	}
	return 0;
}

static bool is_free(struct inject_target *target, enum loader_lock which)
{
	pthread_mutex_t lock;
	return target_memory_read(&target->memory.memory,
				  target->request.loader_lock + which * sizeof(lock), &lock,
				  sizeof(lock)) &&
	       !lock.__data.__lock;
}

bool inject_target_list_is_free(struct inject_target *target)
{
	return is_free(target, LIST_LOCK);
}

bool inject_target_loader_is_free(struct inject_target *target)
{
	return is_free(target, LOAD_LOCK) && is_free(target, LIST_LOCK);
}

/* The kernel drops these, but not for a thread that blocks them or is traced. It then wakes another
 * thread, whose epoll_wait() fails. */
static uint64_t find_ignored_signals(pid_t pid)
{
	uint64_t by_default = SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) |
			      SIGNAL_BIT(SIGWINCH);
	return procfs_status_number(pid, "SigIgn", 16) |
	       (by_default & ~procfs_status_number(pid, "SigCgt", 16));
}

static gboolean prepare_request(struct inject_target *target,
				const struct loaded_files_of_note *files, GError **error)
{
	struct loaded_file libc = files->libc;
	Elf64_Sym number = export_of(libc, "errno"),
		  state = export_of(libc, "__libc_dlerror_result");
	uint64_t ignored = find_ignored_signals(target->pid);
	target->ignores_children = ignored & SIGNAL_BIT(SIGCHLD);
	struct load_request *request = &target->request;
	*request = (struct load_request){
		.errno_location = address_of(libc, "__errno_location"),
		.mutex_timedlock = address_of(libc, "pthread_mutex_timedlock"),
		.mutex_unlock = address_of(libc, "pthread_mutex_unlock"),
		.dlopen = address_of(libc, "dlopen"),
		.dlsym = address_of(libc, "dlsym"),
		.dlerror = address_of(libc, "dlerror"),
		.dlerror_state_offset = (int64_t)(state.st_value - number.st_value),
		.loader_lock = find_loader_locks(target, files->loader),
		.delayed_signals = ~(UNDELAYED_SIGNALS | ignored),
	};
	return (number.st_size && state.st_size && request->errno_location &&
		request->mutex_timedlock && request->mutex_unlock && request->dlsym &&
		request->dlerror && request->loader_lock) ||
	       collector_fail(error, "profd does not know the layout of its glibc.\n" RESTART_IT);
}

/* The rest of the last page of @file's code, if that is blank or has the stub already. */
static uint64_t find_padding(struct inject_target *target, struct loaded_file file)
{
	if (!file.image)
		return 0;
	size_t size;
	const uint8_t *stub = load_stub(&size);
	uint64_t code_end = file.base + image_facts(file.image)->code_end.value;
	const struct mapping *mapping =
		address_space_find(&target->process->space, (struct process_address){ code_end });
	if (!mapping || mapping->image != file.image || mapping->file.end.value - code_end < size)
		return 0;
	uint64_t start = mapping->file.end.value - size;
	g_autofree uint8_t *present = g_malloc(size), *blank = g_malloc0(size);
	return target_memory_read(&target->memory.memory, start, present, size) &&
			       (memcmp(present, blank, size) == 0 ||
				memcmp(present, stub, size) == 0)
		       ? start
		       : 0;
}

bool inject_target_has_library(const struct inject_target *target)
{
	return address_space_find_path(&target->process->space, "/" ROUTING_LIBRARY);
}

static gboolean choose_library(struct inject_target *target, const char *path, GError **error)
{
	/* By its name alone, the loader finds the one that it has, from whichever profd. */
	target->library = inject_target_has_library(target) ? ROUTING_LIBRARY : path;
	if (target->library != path)
		return TRUE;
	process_read_root(target->process);
	int root = root_folder_descriptor(target->process->root);
	g_autoptr(elf_file) ours = elf_file_open(OWN_ROOT, path);
	g_autoptr(elf_file) theirs = elf_file_open(root, path);
	g_autofree char *folder = g_path_get_dirname(path);
	if (ours && (!theirs ||
		     (ours->build_id.size && !build_id_equal(&ours->build_id, &theirs->build_id))))
		return collector_fail(
			error,
			"it has another root or other mounts, and does not see profd's "
			"%s.\nCopy %s/libprofd-*.so* to /proc/%d/root%s.",
			path, folder, target->pid, folder);
	g_autofree char *uid =
		g_strdup_printf("%d", (int)procfs_status_number(target->pid, "Uid", 10));
	g_autoptr(account) user = geteuid() == 0 ? account_find(uid) : NULL;
	/* Of a copy, only dlopen() can tell. */
	if (user && ours && ours->status.st_ino == theirs->status.st_ino &&
	    !account_may_read(user, path))
		return collector_fail(
			error,
			"its user %s cannot read %s.\nInstall profd where all can read "
			"it, or open that file and its folders to the user.",
			user->name, path);
	return TRUE;
}

/* Unlike sampling, this has no way without ptrace. */
static gboolean check_rights(pid_t pid, GError **error)
{
	if (kernel_setting("kernel/yama/ptrace_scope", 0) > 2)
		return collector_fail(
			error,
			"Yama's ptrace_scope 3 lets nobody trace it, until a reboot.\n" RESTART_IT);
	return stopper_check(pid, error);
}

static gboolean examine(struct inject_target *target, pid_t live, const char *path, GError **error)
{
	if (!check_rights(target->pid, error) || !inject_target_check_state(target, error))
		return FALSE;
	if (is_foreign(live))
		return collector_fail(error, "it is a 32-bit program.\n" LINK_IT);
	g_autofree char *memory = g_strdup_printf("/proc/%d/task/%d/mem", target->pid, live);
	descriptor_memory_open(&target->memory, open(memory, O_RDWR | O_CLOEXEC));
	if (target->memory.descriptor < 0)
		return collector_fail(error, "profd cannot open its memory: %s.\nRun with sudo.",
				      g_strerror(errno));
	/* Again, so that they are of the program whose memory that is. */
	process_read_mappings(target->process);
	struct loaded_files_of_note files = find_files(target->process, live);
	if (!check_files(&files, error) || !check_threads(target, error) ||
	    !choose_library(target, path, error) || !prepare_request(target, &files, error))
		return FALSE;
	target->libc = files.libc.image;
	target->loader = files.loader.image;
	target->program = files.program.image;
	target->stub = find_padding(target, files.loader)
			       ?: find_padding(target, files.libc)
					  ?: find_padding(target, files.program);
	return target->stub ||
	       collector_fail(error, "there is no room behind its code for the instructions that "
				     "load a library.\n" RESTART_IT);
}

struct inject_target *inject_target_open(pid_t pid, const char *path, GError **error)
{
	g_autoptr(inject_target) target = g_new(struct inject_target, 1);
	*target = (struct inject_target){
		.pid = pid,
		.scope = { .pids = &target->pid, .pid_count = 1 },
		.images = image_store_new(NULL),
		.memory.descriptor = -1,
	};
	target->processes = process_table_new(&target->scope, target->images);
	pid_t live = procfs_live_thread(pid) ?: pid;
	target->process = process_ref(process_table_thread(target->processes, pid, live)->process);
	process_read_mappings(target->process);
	target->is_preloaded =
		address_space_find_path(&target->process->space, "/" PRELOAD_LIBRARY);
	return target->is_preloaded || examine(target, live, path, error) ? g_steal_pointer(&target)
									  : NULL;
}

void inject_target_free(struct inject_target *target)
{
	descriptor_close(&target->memory.descriptor);
	process_unref(target->process);
	process_table_free(target->processes);
	image_store_free(target->images);
	g_free(target);
}
