/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reads what a polled thread waits on, while it still does: a moment later its descriptor may be
 * another file's. */
#pragma once

#include <bpf/bpf_endian.h>
#include <linux/stat.h>

#include "collectors/bpf/owner.bpf.h"
#include "collectors/bpf/walk.bpf.h"

#define FAMILY_UNIX 1
#define FAMILY_INET 2
#define FAMILY_INET6 10
#define SOCKET_DATAGRAM 2
#define SOCKET_STATE_LISTEN 10
#define FILE_MODE_READ 1
#define FILE_MODE_WRITE 2
/* The kernel keeps flags in the low bits of a call's pointer to its file. */
#define FILE_POINTER_FLAGS 3ull
#define MOST_PATH_STEPS 64
#define LONGEST_SOCKET_PATH 108

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct inode {
	uint16_t i_mode;
	unsigned long i_ino;
};

struct dentry {
	struct dentry *d_parent;
	struct {
		const char *name;
	} d_name;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct file {
	unsigned int f_mode;
	struct {
		struct vfsmount *mnt;
		struct dentry *dentry;
	} f_path;
	struct inode *f_inode;
	void *private_data;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct sock {
	struct {
		uint32_t skc_daddr, skc_rcv_saddr;
		uint16_t skc_dport, skc_num, skc_family;
		uint8_t skc_state;
		struct {
			uint8_t bytes[16];
		} skc_v6_daddr, skc_v6_rcv_saddr;
	} __sk_common; // NOLINT(bugprone-reserved-identifier)
	struct socket *sk_socket;
};

struct socket {
	short type;
	struct file *file;
	struct sock *sk;
};

struct unix_address {
	int len;
	struct {
		uint16_t sun_family;
	} name[0];
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct task_struct___restart { // NOLINT(bugprone-reserved-identifier)
	struct {
		struct {
			uint32_t *uaddr;
			uint32_t flags;
		} futex;
	} restart_block;
};

#pragma clang attribute pop

static __always_inline struct file *file_of_descriptor(const struct files_struct *files,
						       uint64_t number)
{
	const struct fdtable *table = BPF_CORE_READ(files, fdt);
	struct file *file = NULL;
	if (number < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + number);
	return file;
}

struct file_search {
	const uint64_t *words;
	uint64_t file, socket;
	bool is_found;
};

static long search_for_file(uint32_t index, struct file_search *search)
{
	uint64_t word = search->words[index % (STACK_PAGE / sizeof(word))] & ~FILE_POINTER_FLAGS;
	search->is_found = word == search->file || word == search->socket;
	return search->is_found;
}

/* Another thread may have closed the descriptor during the wait, and opened another file under it.
 * The call keeps its own file, or that file's socket, on its kernel stack. */
static __always_inline bool call_holds(struct walker *walker, uint64_t sp, uint64_t top,
				       const struct file *file, const struct socket *socket)
{
	uint64_t size = top - sp;
	barrier_var(size);
	if (size > STACK_PAGE)
		size = STACK_PAGE;
	walker->window_start = NO_WINDOW;
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	if (bpf_probe_read_kernel(walker->window, size, (const void *)(top - size)))
		return false;
	struct file_search search = { walker->window, (uint64_t)file,
				      socket ? (uint64_t)socket : (uint64_t)file };
	bpf_loop(size / sizeof(uint64_t), search_for_file, &search, 0);
	return search.is_found;
}

struct path_walk {
	struct descriptor_facts *facts;
	const struct dentry *dentry;
	const struct mount *mount;
};

/* Adds a name and goes to its folder, or leaves a mount for the place where it is mounted. */
static long climb_path(uint32_t index, struct path_walk *walk)
{
	struct descriptor_facts *facts = walk->facts;
	const struct dentry *dentry = walk->dentry;
	const struct mount *mount = walk->mount;
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = BPF_CORE_READ(mount, mnt_parent);
		facts->is_name_cut = walk->mount != mount;
		return !facts->is_name_cut;
	}
	uint64_t used = facts->name_size;
	barrier_var(used);
	if (used >= DESCRIPTOR_NAME_SIZE - 1)
		return 1;
	long size = bpf_probe_read_kernel_str(facts->name + used, DESCRIPTOR_NAME_SIZE - used,
					      BPF_CORE_READ(dentry, d_name.name));
	if (size <= 0 || (used && used + size == DESCRIPTOR_NAME_SIZE))
		return 1;
	facts->name_size += size;
	walk->dentry = BPF_CORE_READ(dentry, d_parent);
	facts->is_anonymous = !index && walk->dentry == dentry;
	return walk->dentry == dentry;
}

static __always_inline void read_path(struct descriptor_facts *facts, const struct file *file)
{
	const char *mounted = (const void *)BPF_CORE_READ(file, f_path.mnt);
	struct path_walk walk = { facts, BPF_CORE_READ(file, f_path.dentry),
				  (const void *)(mounted -
						 bpf_core_field_offset(struct mount, mnt)) };
	facts->is_name_cut = true;
	bpf_loop(MOST_PATH_STEPS, climb_path, &walk, 0);
}

/* A client has the server's path only in its peer, and the server only in itself. */
static __always_inline void read_local_socket(struct descriptor_facts *facts,
					      const struct unix_sock *own)
{
	const struct sock *peer = BPF_CORE_READ(own, peer);
	const struct unix_sock *other = (const void *)peer;
	facts->peer_inode = BPF_CORE_READ(peer, sk_socket, file, f_inode, i_ino);
	const struct unix_address *address = BPF_CORE_READ(other, addr) ?: BPF_CORE_READ(own, addr);
	uint64_t size = BPF_CORE_READ(address, len) - sizeof(uint16_t);
	barrier_var(size);
	const char *name = (const char *)address + bpf_core_field_offset(struct unix_address, name);
	if (size <= LONGEST_SOCKET_PATH &&
	    !bpf_probe_read_kernel(facts->name, size, name + sizeof(uint16_t)))
		facts->name_size = size;
}

static __always_inline void read_socket(struct descriptor_facts *facts, const struct socket *socket)
{
	const struct sock *sock = BPF_CORE_READ(socket, sk);
	facts->socket_type = BPF_CORE_READ(socket, type);
	facts->family = BPF_CORE_READ(sock, __sk_common.skc_family);
	facts->is_listening = BPF_CORE_READ(sock, __sk_common.skc_state) == SOCKET_STATE_LISTEN;
	if (facts->family == FAMILY_UNIX && bpf_core_type_exists(struct unix_sock))
		read_local_socket(facts, (const void *)sock);
	if (facts->family != FAMILY_INET && facts->family != FAMILY_INET6)
		return;
	facts->port = bpf_ntohs(BPF_CORE_READ(sock, __sk_common.skc_dport));
	bool is_own = facts->is_listening |= !facts->port && facts->socket_type == SOCKET_DATAGRAM;
	if (is_own)
		facts->port = BPF_CORE_READ(sock, __sk_common.skc_num);
	if (facts->family == FAMILY_INET && is_own)
		bpf_core_read(facts->address, 4, &sock->__sk_common.skc_rcv_saddr);
	else if (facts->family == FAMILY_INET)
		bpf_core_read(facts->address, 4, &sock->__sk_common.skc_daddr);
	else if (!bpf_core_field_exists(sock->__sk_common.skc_v6_daddr))
		facts->port = 0;
	else if (is_own)
		bpf_core_read(facts->address, 16, &sock->__sk_common.skc_v6_rcv_saddr);
	else
		bpf_core_read(facts->address, 16, &sock->__sk_common.skc_v6_daddr);
}

static __always_inline const struct socket *socket_of(const struct file *file)
{
	uint16_t mode = BPF_CORE_READ(file, f_inode, i_mode);
	return S_ISSOCK(mode) ? BPF_CORE_READ(file, private_data) : NULL;
}

/* Linux 6.1 does not see that a part of a name ends where the name does. */
struct facts_with_room {
	struct descriptor_facts facts;
	char untouched[DESCRIPTOR_NAME_SIZE];
};

/* The facts are cleared, at least up to the name. */
__noinline int describe_file(struct facts_with_room *room, uint64_t address)
{
	if (!room)
		return 0;
	struct descriptor_facts *facts = &room->facts;
	const struct file *file = (const void *)address; // NOLINT(performance-no-int-to-ptr)
	facts->mode = BPF_CORE_READ(file, f_inode, i_mode) ?: S_IFREG;
	facts->inode = BPF_CORE_READ(file, f_inode, i_ino);
	uint32_t access = BPF_CORE_READ(file, f_mode);
	facts->is_for_reading = access & FILE_MODE_READ;
	facts->is_for_writing = access & FILE_MODE_WRITE;
	if (S_ISSOCK(facts->mode))
		read_socket(facts, BPF_CORE_READ(file, private_data));
	else
		read_path(facts, file);
	return 0;
}

/* The thread's kernel stack is in use from @sp to @top. */
__noinline int read_descriptor(struct walker *walker, uint64_t files, uint64_t sp, uint64_t top)
{
	if (!walker)
		return 0;
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	const struct file *file =
		file_of_descriptor((const void *)files, walker->details.call.value);
	if (file && call_holds(walker, sp, top, file, socket_of(file)))
		describe_file((struct facts_with_room *)&walker->details.descriptor,
			      (uint64_t)file);
	return 0;
}

static __always_inline bool read_polled_word(void *task, uint64_t address, uint64_t *word)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	return !bpf_copy_from_user_task(word, sizeof(*word), (const void *)address, task, 0);
}

/* A stop breaks off a timed futex wait, a poll or a sleep, which goes on as restart_syscall. The
 * kernel keeps its state in a union. A futex's flags, which have a higher bit for the timeout, lie
 * where a poll has 0 or 1. A sleep has a clock's id where those two have their first argument; if
 * that is equal, it passes for a poll of no descriptors. */
static __always_inline int64_t resumed_call(struct task_struct *task, uint64_t first_argument)
{
	const struct task_struct___restart *saved = (const void *)task;
	if ((uint64_t)BPF_CORE_READ(saved, restart_block.futex.uaddr) != first_argument)
		return __NR_nanosleep;
	return BPF_CORE_READ(saved, restart_block.futex.flags) > 1 ? __NR_futex : CALL_POLL;
}

/* A walker serves every process, so nothing of another's wait may stay in it. */
static __always_inline void forget_wait(struct walker *walker)
{
	walker->details.call = (struct wait_call){ 0 };
	__builtin_memset(&walker->details.descriptor, 0, sizeof(struct descriptor_facts));
}

/* After the walk, which has read the registers. */
static __always_inline void read_wait(struct walker *walker, struct task_struct *task)
{
	struct record_details *details = &walker->details;
	if (!details->task_state || walker->record.flags & RECORD_KERNEL_ONLY ||
	    !task_call_is_native(task))
		return;
	uint64_t arguments[4];
	kernel_call_arguments(&details->registers, arguments);
	int64_t number = kernel_system_call(&details->registers);
	if (number == __NR_restart_syscall)
		number = resumed_call(task, arguments[0]);
	details->call = wait_call_of(number, arguments, read_polled_word, task);
	/* So that the verifier follows one way on, and not one for each call. */
	barrier();
	if (details->call.subject != ON_DESCRIPTOR)
		return;
	/* A copy through memory makes a number of the verifier's pointer. */
	long saved = bpf_task_pt_regs(task);
	read_descriptor(walker, (uint64_t)BPF_CORE_READ(task, files), task_kernel_sp(task),
			read_kernel_word(&saved));
}
