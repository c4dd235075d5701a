/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The few fields of the kernel's own types that profd reads. libbpf finds where they really lie. */
#pragma once

#include <stdint.h>

#include "arch/kernel.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct kernfs_node {
	uint64_t id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct list_head {
	struct list_head *next;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

struct css_set {
	struct cgroup *dfl_cgrp;
	struct list_head cgrp_links;
};

struct mm_struct {
	unsigned long start_code, end_code, start_brk, brk, start_stack;
	unsigned long total_vm, data_vm, exec_vm, stack_vm;
	unsigned long saved_auxv[1];
};

struct user_namespace {
	int level;
	struct {
		uint32_t val;
	} owner;
};

struct cred {
	struct {
		uint32_t val;
	} uid, gid, suid, sgid, euid, egid;
	struct {
		uint64_t bits;
	} cap_permitted;
	struct user_namespace *user_ns;
};

struct sched_entity {
	uint64_t sum_exec_runtime;
};

struct sched_info {
	unsigned long long run_delay, last_arrival, last_queued;
};

struct sigpending {
	struct list_head list;
};

struct thread_info {
	uint32_t cpu;
};

struct signal_struct {
	struct sigpending shared_pending;
};

struct task_struct {
	unsigned int __state; // NOLINT(bugprone-reserved-identifier)
	int on_cpu, on_rq, exit_state;
	struct thread_info thread_info;
	unsigned int flags, in_iowait : 1;
	char comm[16];
	struct sigpending pending;
	int pid, tgid;
	struct task_struct *group_leader;
	struct signal_struct *signal;
	struct pid *thread_pid;
	struct mm_struct *mm;
	struct files_struct *files;
	struct css_set *cgroups;
	const struct cred *real_cred;
	uint64_t start_time, self_exec_id;
	unsigned long nvcsw, nivcsw;
	unsigned long sas_ss_sp, sas_ss_size;
	struct sched_entity se;
	struct sched_info sched_info;
	struct thread_struct thread;
};

#pragma clang attribute pop

/* It has always begun so, and a relocation would cost each start a search of the kernel's BTF. */
struct vm_area_struct {
	unsigned long vm_start, vm_end;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};
