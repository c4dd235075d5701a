/* Uploads, for the BPF walk, the mappings and rules that the host has found stacks to pass through.
 */
#pragma once

#include "collectors/bpf/sampler.h"
#include "collectors/capture.h"

struct rule_uploader;

/* @uploaded_processes is the descriptor of that map. */
struct rule_uploader *rule_uploader_new(struct capture *capture, struct shared_words slots,
					int uploaded_processes);
void rule_uploader_free(struct rule_uploader *uploader);

/* A stack of @process has to be finished here. @program is its record's. */
void rule_uploader_add_process(struct rule_uploader *uploader, struct process *process,
			       uint64_t program);

/* What the kernel has of @process may be outdated. */
void rule_uploader_update_process(struct rule_uploader *uploader, struct process *process);

/* Learns from the walk of such a stack. Its data is the uploader. */
extern const struct walk_observer rule_uploader_observer;

/* @stack went on past its copy, so only the kernel can finish the like of it. All rules of its
 * files are then uploaded, little by little, without waiting to be asked for. */
void rule_uploader_add_files(struct rule_uploader *uploader, const struct stack *stack);

/* The program of @code_size has callers on other stacks, so the kernel is to search for those. */
void rule_uploader_mark_switching(struct rule_uploader *uploader, uint32_t code_size);

/* Lets that search read all of @process's memory while it has this @mark, unless a device is
 * mapped. */
void rule_uploader_widen_search(struct rule_uploader *uploader, const struct process *process,
				uint64_t mark);

/* Makes the changes to processes known to the kernel. */
void rule_uploader_publish(struct rule_uploader *uploader);
