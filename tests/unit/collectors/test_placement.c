/* Files whose code segments share pages, loaded again and again near one address. The kernel tells
 * of no unmapping, so each load leaves the earlier ones' mappings behind. */
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stacks/target/address_space.h"
#include "stacks/target/image/image_source.h"
#include "tests/unit/suite.h"

#define PAGE UINT64_C(4096)
#define MOST_SEGMENTS 5
#define LOADS 30

struct headers {
	Elf64_Ehdr file;
	Elf64_Phdr segments[MOST_SEGMENTS];
};

/* As lld does: no padding in the file, and a fresh page for each segment in memory. */
static struct image *make_image(GRand *random, struct headers *headers)
{
	headers->file = (Elf64_Ehdr){
		.e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = EM_X86_64,
		.e_phoff = offsetof(struct headers, segments),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = g_rand_int_range(random, 2, MOST_SEGMENTS + 1),
	};
	uint64_t offset = sizeof(*headers), shift = 0;
	for (int i = 0; i < headers->file.e_phnum; i++) {
		uint64_t size =
			g_rand_int_range(random, 1, g_rand_int_range(random, 0, 4) ? 500 : 9000);
		shift += g_rand_int_range(random, 1, 3) * PAGE;
		headers->segments[i] = (Elf64_Phdr){ .p_type = PT_LOAD,
						     .p_flags = PF_R | PF_X,
						     .p_offset = offset,
						     .p_vaddr = offset + shift,
						     .p_filesz = size,
						     .p_memsz = size };
		offset += size;
	}
	int fd = memfd_create("segments", 0);
	ck_assert_int_eq(write(fd, headers, sizeof(*headers)), sizeof(*headers));
	ck_assert_int_eq(ftruncate(fd, (off_t)offset), 0);
	return image_new((struct image_facts){ .path = "/a.so" }, elf_file_new(fd, NULL), 0, NULL);
}

static void load(struct address_space *space, const struct headers *headers, uint64_t base,
		 uint64_t *time)
{
	for (int i = 0; i < headers->file.e_phnum; i++) {
		const Elf64_Phdr *segment = &headers->segments[i];
		uint64_t start = base + segment->p_vaddr;
		struct mapped_file file = { .path = "/a.so",
					    .inode = 1,
					    .start = { start & -PAGE },
					    .end = { (start + segment->p_memsz + PAGE - 1) &
						     -PAGE },
					    .time = ++*time };
		address_space_map(space, &file, segment->p_offset & -PAGE, *time);
	}
}

START_TEST(each_segment_is_placed_by_the_newest_load)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	struct headers headers = { 0 };
	struct image *image = make_image(random, &headers);
	struct address_space space;
	uint64_t time = 1;
	address_space_init(&space, time);
	for (int turn = 0; turn < LOADS; turn++) {
		uint64_t base = g_rand_int_range(random, 100, 108) * PAGE;
		load(&space, &headers, base, &time);
		for (int i = 0; i < headers.file.e_phnum; i++) {
			struct process_address address = { base + headers.segments[i].p_vaddr };
			struct mapping *mapping = address_space_find(&space, address);
			/* Code that is not sampled is not placed. */
			if (g_rand_boolean(random))
				continue;
			if (!mapping->image)
				mapping_place(mapping, image, &space);
			ck_assert_msg(mapping->bias == -base, "load %d, segment %d", turn, i);
		}
	}
	address_space_clear(&space);
	image_free(image);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_segment_is_placed_by_the_newest_load, 0, 50);
}
