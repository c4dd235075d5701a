/* Reads note by note, and skips the large ones that hold vector registers. */
#include "stacks/target/core/core_notes.h"

#include "base/byte_reader.h"
#include "stacks/target/image/file_view.h"

/* The kernel's own limit is 16 MiB at most; gdb has none. */
#define LONGEST_FILE_LIST (256u << 20)
/* The kernel's PF_FORKNOEXEC, which gdb copies too. */
#define TASK_FORKED_WITHOUT_EXEC 0x40
#define MOST_AUXILIARIES 128
#define MOST_START_WORDS (1u << 20)

struct note {
	struct core_file *core;
	uint64_t offset, size;
};

static bool take(const struct note *note, void *to, size_t size)
{
	return note->size >= size && file_read_exactly(note->core->fd, to, size, note->offset);
}

static bool read_thread(const struct note *note)
{
	struct core_file *core = note->core;
	struct elf_prstatus status;
	if (note->size != sizeof(status) || !take(note, &status, sizeof(status)))
		return false;
	struct core_thread thread = core_thread_of(&status);
	if (!core->threads->len) {
		/* Until a note says more, the signal has no address and no sender. */
		core->signal = (siginfo_t){ .si_signo = status.pr_cursig, .si_code = SI_KERNEL };
		core->pid = core->pid ?: thread.tid;
	}
	g_array_append_val(core->threads, thread);
	return true;
}

/* gdb writes one for each thread, and keeps that of a signal which is long past. */
static bool read_signal(const struct note *note)
{
	struct core_file *core = note->core;
	siginfo_t signal;
	if (!take(note, &signal, sizeof(signal)))
		return false;
	if (core->threads->len == 1 && signal.si_signo == core->signal.si_signo)
		core->signal = signal;
	return true;
}

static bool read_process(const struct note *note)
{
	struct core_file *core = note->core;
	struct elf_prpsinfo process;
	if (!take(note, &process, sizeof(process)))
		return false;
	core->pid = process.pr_pid;
	core->is_forked = process.pr_flag & TASK_FORKED_WITHOUT_EXEC;
	memcpy(core->name, process.pr_fname, sizeof(core->name) - 1);
	memcpy(core->command, process.pr_psargs, sizeof(process.pr_psargs));
	return true;
}

static bool read_auxiliaries(const struct note *note)
{
	struct core_file *core = note->core;
	uint64_t pairs[MOST_AUXILIARIES][2] = { { 0 } };
	if (!take(note, pairs, MIN(note->size, sizeof(pairs))))
		return false;
	memcpy(core->first_auxiliary, pairs[0], sizeof(pairs[0]));
	for (size_t i = 0; i < MOST_AUXILIARIES; i++) {
		if (pairs[i][0] == AT_SYSINFO_EHDR)
			core->vdso = pairs[i][1];
		else if (pairs[i][0] == AT_RANDOM)
			core->random_bytes = pairs[i][1];
	}
	return true;
}

/* A count and the unit of offsets; start, end and offset for each mapping; then their paths. */
static bool read_files(const struct note *note)
{
	struct core_file *core = note->core;
	if (core->file_list || note->size > LONGEST_FILE_LIST)
		return false;
	core->file_list = g_malloc0(note->size + 1);
	struct bytes bytes = { (uint8_t *)core->file_list, note->size };
	uint64_t count = 0, unit = 0, range[3];
	if (!take(note, core->file_list, note->size) ||
	    !bytes_take(&bytes, &count, sizeof(count)) ||
	    !bytes_take(&bytes, &unit, sizeof(unit)) || count > bytes.left / sizeof(range))
		return false;
	char *name = (char *)bytes.at + count * sizeof(range);
	for (; count && bytes_take(&bytes, range, sizeof(range)); count--) {
		if (name >= core->file_list + note->size)
			return false;
		size_t length = strlen(name);
		struct core_mapping mapping = { range[0], range[1], range[2] * unit,
						.path = mapping_name_to_path(name) };
		mapping.was_deleted = strlen(name) < length;
		if (mapping.path && mapping.start < mapping.end)
			g_array_append_val(core->mappings, mapping);
		name += length + 1;
	}
	return true;
}

static const struct {
	uint32_t type;
	bool (*read)(const struct note *note);
} readers[] = {
	{ NT_PRSTATUS, read_thread },  { NT_SIGINFO, read_signal }, { NT_PRPSINFO, read_process },
	{ NT_AUXV, read_auxiliaries }, { NT_FILE, read_files },
};

bool core_notes_read(struct core_file *core, uint64_t offset, uint64_t size)
{
	struct {
		Elf64_Nhdr header;
		char name[sizeof("CORE")];
	} head;
	for (uint64_t at = 0; at + sizeof(head) <= size;) {
		/* Each has a name, so a hole in the file ends this at once. */
		if (!file_read_exactly(core->fd, &head, sizeof(head), offset + at) ||
		    !head.header.n_namesz)
			return false;
		at += sizeof(head.header) + note_padded(head.header.n_namesz, 4);
		struct note note = { core, offset + at, head.header.n_descsz };
		if (at + note.size > size)
			return false;
		at += note_padded(note.size, 4);
		for (size_t i = 0; i < G_N_ELEMENTS(readers); i++)
			if (head.header.n_type == readers[i].type &&
			    memcmp(head.name, "CORE", sizeof(head.name)) == 0 &&
			    !readers[i].read(&note))
				return false;
	}
	return true;
}

/* A process starts with these on its stack, from the top down: the texts, the random bytes, the
 * auxiliary vector, the pointers to the environment and to the arguments, and their count.
 * Returns the address of that count, or 0. */
static uint64_t find_argument_count(const struct core_file *core, struct target_memory *memory)
{
	uint64_t at = core->random_bytes & -sizeof(at), word, above = 0;
	bool is_below_vector = false;
	for (unsigned i = 0; i < MOST_START_WORDS && target_memory_word(memory, at, &word); i++) {
		if (is_below_vector && word && word < MOST_START_WORDS)
			return word < i ? at : 0;
		is_below_vector |=
			word == core->first_auxiliary[0] && above == core->first_auxiliary[1];
		above = word;
		at -= sizeof(word);
	}
	return 0;
}

/* Else the program has moved its arguments, or written over them. The note has spaces for zeros. */
static bool begins_alike(const char *command, const char *text, size_t size)
{
	size_t i = 0;
	while (i < size && command[i] == (text[i] ?: ' '))
		i++;
	return !command[i + strspn(command + i, " ")];
}

/* The texts are read as they lie, since getopt() reorders the pointers. */
static char **read_arguments(struct core_file *core)
{
	struct buffered_memory buffer;
	struct target_memory *memory = buffered_memory_open(&buffer, &core->memory);
	uint64_t at = find_argument_count(core, memory), count, start, environment;
	if (!at || !target_memory_word(memory, at, &count) ||
	    !target_memory_word(memory, at + sizeof(at), &start) ||
	    !target_memory_word(memory, at + (count + 2) * sizeof(at), &environment))
		return NULL;
	/* A title may have fewer zeros than the arguments had. The environment is no part of it. */
	char text[MOST_ARGUMENT_BYTES + 2] = "";
	size_t size = MIN(environment - start, sizeof(text) - 1), end = 0;
	size = core->memory.read(&core->memory, start, text, size);
	for (; count && end < size; count--)
		end += strlen(text + end) + 1;
	return begins_alike(core->command, text, MIN(end, size))
		       ? procfs_split_arguments(text, MIN(end, size))
		       : NULL;
}

char **core_notes_arguments(struct core_file *core)
{
	char **arguments = read_arguments(core);
	if (arguments)
		return arguments;
	bool is_cut = strlen(core->command) >= ELF_PRARGSZ - 1;
	g_autofree char *command = g_strconcat(core->command, is_cut ? "..." : "", NULL);
	return g_strsplit(g_strchomp(command), " ", -1);
}
