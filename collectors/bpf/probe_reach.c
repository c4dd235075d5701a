/* Looks through the mappings of the processes outside the scope. */
#include "collectors/bpf/probe_reach.h"

#include <sys/stat.h>

#include "stacks/target/procfs.h"

/* By the inode alone: under overlayfs, procfs and stat() give different devices. */
static bool maps_inode(pid_t pid, uint64_t inode)
{
	g_autofree char *maps = procfs_read(NULL, "%d/maps", pid);
	for (struct maps_reader each = { .rest = maps }; maps_reader_next(&each);)
		if (each.file.inode == inode)
			return true;
	return false;
}

static bool has_strangers(const struct scope *scope, uint64_t inode)
{
	g_autoptr(GArray) all = procfs_list_processes();
	g_autoptr(GArray) targets = scope_list_processes(scope);
	g_autoptr(GHashTable) is_target = g_hash_table_new(g_int_hash, g_int_equal);
	for (guint i = 0; i < targets->len; i++)
		g_hash_table_add(is_target, &g_array_index(targets, pid_t, i));
	for (guint i = 0; i < all->len; i++) {
		const pid_t *pid = &g_array_index(all, pid_t, i);
		if (!g_hash_table_contains(is_target, pid) && maps_inode(*pid, inode))
			return true;
	}
	return false;
}

bool probe_reach_choose(const struct kernel_event *probe, const struct scope *scope,
			bool *is_everywhere)
{
	bool are_all = !scope->is_for_owner;
	uint64_t last_inode = 0;
	for (guint i = 0; !scope->is_for_owner && i < probe->sites->len; i++) {
		struct stat file = { 0 };
		fstat(g_array_index(probe->sites, struct probe_site, i).file, &file);
		is_everywhere[i] =
			i && file.st_ino == last_inode
				? is_everywhere[i - 1]
				: scope->kind == SCOPE_ALL || !has_strangers(scope, file.st_ino);
		last_inode = file.st_ino;
		are_all &= is_everywhere[i];
	}
	return are_all;
}
