/* Only code's mappings are followed. A loaded file's data lies behind its code, at the same bias.
 */
#include "stacks/target/variable.h"

#include "stacks/target/image/image_source.h"

bool elf_file_holds_variable(const struct elf_file *file, struct file_address address)
{
	for (size_t i = 0; file && i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_W | PF_X)) == PF_W &&
		    address.value - segment->p_vaddr < segment->p_memsz)
			return true;
	}
	return false;
}

struct frame variable_locate(struct process *process, struct process_address address)
{
	guint next = address_space_first_past(&process->space, address.value);
	struct frame code;
	const struct mapping *mapping =
		next ? process_locate(process,
				      address_space_at(&process->space, next - 1)->file.start,
				      &code)
		     : NULL;
	if (!mapping || !mapping->image ||
	    !elf_file_holds_variable(image_file(mapping->image),
				     (struct file_address){ address.value + mapping->bias }))
		return (struct frame){ 0 };
	return (struct frame){ .image = mapping->image, .offset = address.value + mapping->bias };
}
