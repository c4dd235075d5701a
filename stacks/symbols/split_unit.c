/* Joins a split unit's share of its file with its share of the program's addresses and ranges. */
#include "stacks/symbols/split_unit.h"

#include <dwarf.h>

#include "stacks/symbols/dwarf_package.h"
#include "stacks/target/image/safe_open.h"

enum { SECTION_STR = PART_COUNT, SECTION_INDEX };

static const char *const suffixes[] = {
	[PART_INFO] = "info.dwo",
	[PART_ABBREV] = "abbrev.dwo",
	[PART_STR_OFFSETS] = "str_offsets.dwo",
	[PART_RNGLISTS] = "rnglists.dwo",
	[SECTION_STR] = "str.dwo",
	[SECTION_INDEX] = "cu_index",
	NULL,
};

struct split_units {
	const struct debug_search *search;
	const Elf_Data *addresses, *ranges;
	/* Of struct dwarf_sections. The packages are NULL until a unit needs them. */
	GPtrArray *packages, *files, *joined;
};

struct wanted_unit {
	uint64_t id;
	struct given_section addresses, ranges;
};

static GPtrArray *sections_array_new(void)
{
	return g_ptr_array_new_with_free_func((GDestroyNotify)dwarf_sections_free);
}

struct split_units *split_units_new(const struct debug_search *search, const Elf_Data *addresses,
				    const Elf_Data *ranges)
{
	struct split_units *units = g_new(struct split_units, 1);
	*units = (struct split_units){ search, addresses, ranges, .files = sections_array_new(),
				       .joined = sections_array_new() };
	return units;
}

void split_units_free(struct split_units *units)
{
	g_ptr_array_unref(units->joined);
	g_ptr_array_unref(units->files);
	g_clear_pointer(&units->packages, g_ptr_array_unref);
	g_free(units);
}

/* Cut to what @whole has. */
static struct given_section slice(const char *suffix, const Elf_Data *whole, uint64_t offset,
				  uint64_t size)
{
	if (!whole || offset >= whole->d_size)
		return (struct given_section){ .suffix = suffix };
	return (struct given_section){ suffix, (char *)whole->d_buf + offset,
				       MIN(size, whole->d_size - offset) };
}

static bool join(struct split_units *units, const struct dwarf_sections *file,
		 const struct wanted_unit *wanted, Dwarf_Die *unit)
{
	const Elf_Data *index = dwarf_sections_data(file, SECTION_INDEX);
	bool is_package = index && index->d_size;
	struct package_share shares[PART_COUNT];
	if (is_package && !dwarf_package_find(index->d_buf, index->d_size, wanted->id, shares))
		return false;
	struct given_section parts[PART_COUNT + 3] = {
		[PART_COUNT] =
			slice("str.dwo", dwarf_sections_data(file, SECTION_STR), 0, UINT64_MAX),
		wanted->addresses,
		wanted->ranges,
	};
	for (size_t i = 0; i < PART_COUNT; i++)
		parts[i] = slice(suffixes[i], dwarf_sections_data(file, i),
				 is_package ? shares[i].offset : 0,
				 is_package ? shares[i].size : UINT64_MAX);

	g_autoptr(dwarf_sections) sections = dwarf_sections_borrow(parts, G_N_ELEMENTS(parts));
	Dwarf *dwarf = sections ? dwarf_sections_handle(sections) : NULL;
	uint8_t type;
	uint64_t id;
	for (Dwarf_CU *cu = NULL; dwarf_get_units(dwarf, cu, &cu, NULL, &type, unit, NULL) == 0;) {
		if (type == DW_UT_split_compile &&
		    dwarf_cu_info(cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0 &&
		    id == wanted->id) {
			g_ptr_array_add(units->joined, g_steal_pointer(&sections));
			return true;
		}
	}
	return false;
}

static struct dwarf_sections *open_sections(int root, const char *path)
{
	g_autoptr(elf_file) file = elf_file_open(root, path);
	return file ? dwarf_sections_open(file, suffixes, NULL) : NULL;
}

static void add_package(struct split_units *units, int root, const char *folder, const char *name)
{
	g_autofree char *path = g_strconcat(folder, "/", name, ".dwp", NULL);
	struct dwarf_sections *package = open_sections(root, path);
	if (package)
		g_ptr_array_add(units->packages, package);
}

/* Only a unit's id proves a package right, so all are kept. */
static void open_packages(struct split_units *units)
{
	const struct debug_search *search = units->search;
	units->packages = sections_array_new();
	g_autofree char *name = g_path_get_basename(search->path);
	for (const char *const *folder = search->symbol_folders; folder && *folder; folder++) {
		add_package(units, OWN_ROOT, *folder, name);
		add_package(units, OWN_ROOT, *folder, search->path);
	}
	g_autofree char *own_folder = g_path_get_dirname(search->path);
	g_autofree char *system_folder = g_build_filename(SYSTEM_DEBUG_FOLDER, own_folder, NULL);
	const char *const folders[] = { own_folder, system_folder };
	for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
		guint known = units->packages->len;
		add_package(units, search->root, folders[i], name);
		if (units->packages->len == known && search->root != OWN_ROOT)
			add_package(units, OWN_ROOT, folders[i], name);
	}
}

static bool try_path(struct split_units *units, int root, const char *path,
		     const struct wanted_unit *wanted, Dwarf_Die *unit)
{
	g_autoptr(dwarf_sections) file = open_sections(root, path);
	if (!file || !join(units, file, wanted, unit))
		return false;
	g_ptr_array_add(units->files, g_steal_pointer(&file));
	return true;
}

/* DWARF 4 has GNU's attribute in place of the standard one. */
static Dwarf_Attribute *either(Dwarf_Die *entry, unsigned name, unsigned gnu_name,
			       Dwarf_Attribute *attribute)
{
	return dwarf_attr(entry, name, attribute) ?: dwarf_attr(entry, gnu_name, attribute);
}

static struct given_section from_base(const char *suffix, const Elf_Data *whole,
				      Dwarf_Attribute *attribute)
{
	Dwarf_Word base = 0;
	if (attribute && dwarf_formudata(attribute, &base) != 0)
		whole = NULL;
	return slice(suffix, whole, base, UINT64_MAX);
}

bool split_units_find(struct split_units *units, Dwarf_Die *skeleton, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	struct wanted_unit wanted;
	const char *name =
		dwarf_formstring(either(skeleton, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute));
	const char *folder = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
	if (!name ||
	    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &wanted.id, NULL, NULL) != 0)
		return false;
	wanted.addresses =
		from_base("addr.dwo", units->addresses,
			  either(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &attribute));
	wanted.ranges = from_base("ranges.dwo", units->ranges,
				  dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &attribute));

	if (!units->packages)
		open_packages(units);
	for (guint i = 0; i < units->packages->len; i++)
		if (join(units, units->packages->pdata[i], &wanted, unit))
			return true;
	const struct debug_search *search = units->search;
	g_autofree char *path =
		g_build_filename(folder && !g_path_is_absolute(name) ? folder : "/", name, NULL);
	bool is_found =
		try_path(units, search->root, path, &wanted, unit) ||
		(search->root != OWN_ROOT && try_path(units, OWN_ROOT, path, &wanted, unit));
	g_autofree char *base_name = g_path_get_basename(name);
	for (const char *const *next = search->symbol_folders; !is_found && next && *next; next++) {
		g_autofree char *in_folder = g_build_filename(*next, base_name, NULL);
		is_found = try_path(units, OWN_ROOT, in_folder, &wanted, unit);
	}
	return is_found;
}

static bool are_unchanged(const GPtrArray *files)
{
	for (guint i = 0; files && i < files->len; i++)
		if (!dwarf_sections_are_unchanged(files->pdata[i]))
			return false;
	return true;
}

bool split_units_are_unchanged(const struct split_units *units)
{
	return are_unchanged(units->packages) && are_unchanged(units->files);
}
