/* Keeps one image for each file, however the kernel describes it. */
#include "stacks/target/image/image_store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/descriptor.h"
#include "stacks/target/image/archive.h"
#include "stacks/target/image/copy_budget.h"
#include "stacks/target/image/file_contents.h"
#include "stacks/target/image/image_source.h"
#include "stacks/target/image/mapped_file.h"
#include "stacks/target/image/safe_open.h"
#include "stacks/target/root_folder.h"

/* Left to the rest of profd, however many files the targets map. */
#define RESERVED_DESCRIPTORS 128
#define MOST_BYTES_FROM_ARCHIVES (1ull << 30)

struct image_store {
	char **symbol_folders;
	GPtrArray *images;
	/* Images by every key that is known to mean them; see the functions below. */
	GHashTable *readable, *unreadable;
	/* The targets' root folders, for finding debug files later, and the references to them. */
	GPtrArray *roots, *held_roots;
	struct root_folder *own_root;
	uint64_t bytes_from_archives;
};

static char *inode_key(dev_t device, uint64_t inode)
{
	return g_strdup_printf("inode %jx %" PRIu64, (uintmax_t)device, inode);
}

static char *mapped_file_key(const struct mapped_file *mapped)
{
	if (g_str_equal(mapped->path, "[vdso]"))
		return g_strdup_printf("vdso %d",
				       mapped->start.value && mapped->start.value <= UINT32_MAX);
	return inode_key(mapped->device, mapped->inode);
}

/* Takes @descriptor. NULL where that is -1. */
static struct root_folder *hold_root(struct image_store *store, int descriptor)
{
	struct root_folder *root = root_folder_share(store->roots, descriptor);
	g_ptr_array_add(store->held_roots, root);
	return root;
}

static int keep_root(struct image_store *store, int descriptor)
{
	struct root_folder *root = hold_root(store, fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
	return root == store->own_root ? OWN_ROOT : root_folder_descriptor(root);
}

struct image_store *image_store_new(const char *const *symbol_folders)
{
	struct image_store *store = g_new0(struct image_store, 1);
	store->symbol_folders = g_strdupv((char **)symbol_folders);
	store->images = g_ptr_array_new_with_free_func((GDestroyNotify)image_free);
	store->readable = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	store->unreadable = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	store->roots = g_ptr_array_new();
	store->held_roots = g_ptr_array_new_with_free_func((GDestroyNotify)root_folder_unref);
	store->own_root = hold_root(store, open("/", O_PATH | O_CLOEXEC));
	return store;
}

void image_store_free(struct image_store *store)
{
	if (!store)
		return;
	g_ptr_array_unref(store->images);
	g_hash_table_unref(store->readable);
	g_hash_table_unref(store->unreadable);
	g_ptr_array_unref(store->held_roots);
	g_ptr_array_unref(store->roots);
	g_strfreev(store->symbol_folders);
	g_free(store);
}

static struct image *add_image(struct image_store *store, struct image_facts facts,
			       struct elf_file *file, int root)
{
	facts.index = store->images->len;
	struct image *image =
		image_new(facts, file, root, (const char *const *)store->symbol_folders);
	g_ptr_array_add(store->images, image);
	return image;
}

static struct image *find_unchanged(const struct image_store *store, const char *key)
{
	struct image *image = g_hash_table_lookup(store->readable, key);
	return image && elf_file_is_unchanged(image_file(image)) ? image : NULL;
}

struct image *image_store_add_unreadable(struct image_store *store, const char *path,
					 const struct build_id *build_id, const char *problem)
{
	struct image_facts facts = { .path = path, .problem = problem };
	if (build_id)
		facts.build_id = *build_id;
	g_autofree char *id = build_id_to_text(&facts.build_id);
	g_autofree char *key = g_strconcat(id, " ", path, "\n", problem, NULL);
	struct image *image = g_hash_table_lookup(store->unreadable, key);
	if (image)
		return image;
	image = add_image(store, facts, NULL, OWN_ROOT);
	g_hash_table_insert(store->unreadable, g_steal_pointer(&key), image);
	return image;
}

struct image *image_store_add(struct image_store *store, struct elf_file *file, const char *path,
			      int root, uint64_t archive_offset)
{
	g_autofree char *key = inode_key(file->status.st_dev, file->status.st_ino);
	struct image *image = find_unchanged(store, key);
	if (image)
		return image;
	if (!may_keep_descriptor(file->fd, RESERVED_DESCRIPTORS))
		return image_store_add_unreadable(store, path, &file->build_id,
						  problem_of_opening(EMFILE));

	struct image_facts facts = { .path = path, .archive_offset = archive_offset };
	image = add_image(store, facts, elf_file_ref(file), keep_root(store, root));
	g_hash_table_insert(store->readable, g_steal_pointer(&key), image);
	return image;
}

bool image_store_may_find_later(const struct image *image)
{
	return g_strcmp0(image_facts(image)->problem, PROBLEM_OF_LATER_CHANGE) == 0;
}

/* The archive is not kept open, so the key says which contents it had. */
static char *member_key(int archive, uint64_t offset, struct stat *status)
{
	fstat(archive, status);
	return g_strdup_printf("member %jx %ju %jd.%ld %" PRIu64, (uintmax_t)status->st_dev,
			       (uintmax_t)status->st_ino, (intmax_t)status->st_ctim.tv_sec,
			       status->st_ctim.tv_nsec, offset);
}

/* NULL where the mapping is of no ELF file inside @archive. */
static struct image *find_member(struct image_store *store, int archive,
				 const struct mapped_file *mapped, const struct file_holder *holder)
{
	struct archive_member member;
	if (!archive_find_member(archive, holder->file_offset, mapped_file_size(mapped), &member))
		return NULL;
	struct stat status = { 0 };
	g_autofree char *key = member_key(archive, member.offset, &status);
	struct image *image = g_hash_table_lookup(store->readable, key);
	if (image)
		return image;
	if (member.size > MOST_BYTES_FROM_ARCHIVES - store->bytes_from_archives)
		return image_store_add_unreadable(
			store, mapped->path, NULL,
			"profd has already read 1 GiB of libraries from archives.\n"
			"Record fewer processes, or unpack the archive.");
	if (!copy_budget_take(status.st_uid, member.size))
		return image_store_add_unreadable(
			store, mapped->path, NULL,
			"the service has no room for a copy of the library in this archive.\n"
			"Raise memory-per-recording in profd.conf, or unpack the archive.");
	/* A copy that proves useless counts too, or each mapping of it would cost another. */
	store->bytes_from_archives += member.size;

	const char *problem = problem_of_opening(EMFILE);
	int copy = archive_copy_member(archive, &member);
	g_autoptr(elf_file) file = copy >= 0 ? elf_file_new(copy, &problem) : NULL;
	g_autofree char *key_after = member_key(archive, member.offset, &status);
	if (!g_str_equal(key, key_after))
		return image_store_add_unreadable(store, mapped->path, NULL,
						  PROBLEM_OF_LATER_CHANGE);
	if (!file)
		return image_store_add_unreadable(store, mapped->path, NULL, problem);

	/* What is unpacked from the copy counts for the same user. */
	file->status.st_uid = status.st_uid;
	g_autofree char *path = archive_member_path(archive, mapped->path, &member);
	image = image_store_add(store, file, path, holder->root, member.offset);
	if (image_file(image))
		g_hash_table_insert(store->readable, g_steal_pointer(&key), image);
	return image;
}

static bool is_mapped_by(const struct image *image, const struct mapped_file *mapped,
			 const struct file_holder *holder)
{
	const struct elf_file *file = image_file(image);
	return !mapped->inode ||
	       ((!holder->file_offset ||
		 elf_file_is_mapped(file, holder->file_offset, mapped_file_size(mapped))) &&
		file_contents_check(file, mapped, holder) == CONTENTS_AS_MAPPED);
}

struct image *image_store_find(struct image_store *store, const struct mapped_file *mapped,
			       const struct file_holder *holder)
{
	g_autofree char *key = mapped_file_key(mapped);
	struct image *image = find_unchanged(store, key);
	if (image && is_mapped_by(image, mapped, holder))
		return image;

	const char *problem;
	auto_close int archive = -1;
	g_autoptr(elf_file) file = mapped_file_open(mapped, holder, &problem, &archive);
	if (archive >= 0 && (image = find_member(store, archive, mapped, holder)))
		return image;
	if (!file)
		return image_store_add_unreadable(store, mapped->path, NULL, problem);
	image = image_store_add(store, file, mapped->path, holder->root, 0);
	if (image_file(image))
		g_hash_table_insert(store->readable, g_steal_pointer(&key), image);
	return image;
}
