/* A page of a file can hold several code segments, as lld lays them out, and is then mapped once
 * for each. The kernel describes those mappings alike, so they are told apart by one another. */
#include <unistd.h>

#include "stacks/target/address_space.h"
#include "stacks/target/image/image_source.h"

/* What speaks for one load address, in order of weight. */
struct evidence {
	/* A program that is not position-independent lies where it says. */
	bool is_demanded;
	/* How many other code segments are mapped where this load address puts them. */
	size_t segments;
	/* The kernel tells of no unmapping, so an earlier load of the file may still seem to be
	 * there. This sum of the other segments' times is greater for the newer load. */
	uint64_t time;
	/* The mapping has no page that the segment does not need. */
	bool fits;
};

static bool is_stronger(struct evidence a, struct evidence b)
{
	if (a.is_demanded != b.is_demanded)
		return a.is_demanded;
	if (a.segments != b.segments)
		return a.segments > b.segments;
	if (a.time != b.time)
		return a.time > b.time;
	return a.fits && !b.fits;
}

struct choice {
	const struct mapping *mapping;
	const struct elf_file *file;
	uint64_t archive_offset;
	struct address_space *space;
};

static uint64_t load_address(const struct choice *choice, const struct mapping *mapping,
			     const Elf64_Phdr *segment)
{
	return elf_segment_load_address(segment, mapping->file.start,
					mapping->file_offset - choice->archive_offset);
}

/* The mapping that shows the byte @into @segment, in a file that was loaded at @base; or NULL. */
static const struct mapping *find_sibling(const struct choice *choice, const Elf64_Phdr *segment,
					  uint64_t base, uint64_t into)
{
	const struct mapped_file *own = &choice->mapping->file;
	const struct mapping *found = address_space_find(
		choice->space, (struct process_address){ base + segment->p_vaddr + into });
	return found && found->file.inode == own->inode && found->file.device == own->device &&
			       load_address(choice, found, segment) == base
		       ? found
		       : NULL;
}

static struct evidence weigh(const struct choice *choice, const Elf64_Phdr *candidate)
{
	const struct mapping *mapping = choice->mapping;
	uint64_t base = load_address(choice, mapping, candidate);
	uint64_t start = base + candidate->p_vaddr;
	struct evidence evidence = {
		.is_demanded = choice->file->header.e_type == ET_EXEC && !base,
		.fits = mapping->file.start.value + getpagesize() > start &&
			mapping->file.end.value < start + candidate->p_memsz + getpagesize(),
	};
	for (size_t i = 0; i < choice->file->segment_count; i++) {
		const Elf64_Phdr *segment = &choice->file->segments[i];
		if (!elf_segment_is_code(segment) || segment == candidate)
			continue;
		const struct mapping *sibling = find_sibling(choice, segment, base, 0);
		if (!sibling)
			sibling = find_sibling(choice, segment, base, segment->p_filesz - 1);
		if (sibling) {
			evidence.segments++;
			evidence.time += sibling->time;
		}
	}
	return evidence;
}

void mapping_place(struct mapping *mapping, struct image *image, struct address_space *space)
{
	const struct choice choice = { mapping, image_file(image),
				       image_facts(image)->archive_offset, space };
	uint64_t offset = mapping->file_offset - choice.archive_offset;
	const Elf64_Phdr *best = NULL;
	struct evidence strongest = { 0 };
	unsigned tries = 0;
	for (size_t i = 0; i < choice.file->segment_count && tries < MOST_SEGMENTS_IN_A_MAPPING;
	     i++) {
		const Elf64_Phdr *segment = &choice.file->segments[i];
		if (!elf_segment_is_code(segment) ||
		    !elf_segment_is_mapped(segment, offset, mapped_file_size(&mapping->file)))
			continue;
		tries++;
		mapping->is_ambiguous |= best && load_address(&choice, mapping, best) !=
							 load_address(&choice, mapping, segment);
		struct evidence evidence = weigh(&choice, segment);
		if (!best || is_stronger(evidence, strongest)) {
			best = segment;
			strongest = evidence;
		}
	}
	if (best) {
		mapping->image = image;
		mapping->bias = -load_address(&choice, mapping, best);
	}
}
