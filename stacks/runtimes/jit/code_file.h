/* A file in which a target lists its code, read as it grows. */
#pragma once

#include <sys/stat.h>

#include "stacks/runtimes/jit/code_format.h"

struct code_file {
	int descriptor;
	char *path;
	code_reader *read;
	struct code_reading reading;
	bool has_told_problem;
	/* As it was at the last reading, or at first. */
	struct stat status;
	uint64_t offset;
	/* The last bytes that were taken. Where they change, the file has been rewritten. */
	uint8_t tail[64];
	size_t tail_size;
	uint64_t tail_offset, discarded;
};

/* Takes @descriptor over. @path is for messages. */
struct code_file *code_file_new(int descriptor, const char *path, code_reader *read,
				struct code_map *map);
void code_file_free(struct code_file *file);

/* Reads about @budget bytes of what is new, and starts again in a file that has been rewritten.
 * False where more is left. */
bool code_file_read(struct code_file *file, size_t budget);

/* How long ago it was last written, by its status, in nanoseconds. */
uint64_t code_file_age(const struct code_file *file);
/* True only where profd can see that @pid does not have it open. */
bool code_file_is_closed_in(const struct code_file *file, pid_t pid);

/* For a file that is profd's own: frees the room of what has been read. */
void code_file_discard_read(struct code_file *file);

/* Why reading has stopped for good, as "PATH: cause"; given once, else NULL. */
char *code_file_take_problem(struct code_file *file);

/* Whether @descriptor is of the same file. */
bool code_file_is(const struct code_file *file, int descriptor);
/* Whether it still has a name, at which no other file can then lie. */
bool code_file_is_linked(const struct code_file *file);

/* Whose file it must be. Anybody can put one in /tmp, and pids come round again. */
struct code_file_writer {
	/* Of the target's root folder. */
	int root;
	pid_t pid;
	uid_t user;
	/* On CLOCK_BOOTTIME. */
	uint64_t start_time;
};

/* A descriptor, or -1. Where the file is there but cannot be used, @refusal says why. Static. */
int code_file_open(const struct code_file_writer *writer, const char *path, const char **refusal);
