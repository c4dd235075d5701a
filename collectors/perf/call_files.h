/* The files of sampled system calls. perf gives only a descriptor, and procfs is read a moment
 * later. So a name counts only once the records up to that moment show no close of it. */
#pragma once

#include "collectors/wait_object.h"
#include "stacks/target/process.h"

struct call_files;
/* A GRcBox. */
struct call_file;

struct call_files *call_files_new(void);
void call_files_free(struct call_files *files);

/* For a call that the timeline has come to. A reference; or NULL where procfs does not tell. */
struct call_file *call_files_find(struct call_files *files, struct thread *thread, int descriptor);
void call_file_unref(struct call_file *file);

/* Whether the records up to @drained_time settle it. */
bool call_file_is_settled(const struct call_file *file, uint64_t drained_time);
/* NULL where it may be another file. Lives as long as @file. */
struct wait_object *call_file_object(const struct call_file *file);

/* A @descriptor of -1 stands for any, and so does a @pid of 0. */
void call_files_close(struct call_files *files, pid_t pid, int descriptor, uint64_t time);

/* Forgets what is of no more use. */
void call_files_sweep(struct call_files *files, uint64_t drained_time);
