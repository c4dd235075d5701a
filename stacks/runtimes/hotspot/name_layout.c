/* Finds in HotSpot's tables where names, lines and inlined methods are kept. */
#include "stacks/runtimes/hotspot/name_layout.h"

#include "stacks/runtimes/hotspot/tables.h"

#define MUTABLE "CodeBlob::_mutable_data"
#define IMMUTABLE "nmethod::_immutable_data"
#define SCOPES_POINTER "CompiledMethod::_scopes_data_begin"

/* For each part, the first row whose fields all exist counts. Java 25 keeps most parts apart from
 * the code, and 23 and 24 all but the metadata; 11 to 22 have pointers where 8 has offsets. */
static const struct part_form {
	enum nmethod_part_name part;
	const char *base, *offset;
} part_forms[] = {
	{ NMETHOD_CODE, "CodeBlob::_code_begin", NULL },
	{ NMETHOD_CODE, NULL, "CodeBlob::_code_offset" },
	{ NMETHOD_CODE_END, NULL, "nmethod::_stub_offset" },
	{ NMETHOD_METADATA, MUTABLE, "CodeBlob::_relocation_size" },
	{ NMETHOD_METADATA, NULL, "nmethod::_metadata_offset" },
	{ NMETHOD_METADATA_END, MUTABLE, "CodeBlob::_mutable_data_size" },
	{ NMETHOD_METADATA_END, SCOPES_POINTER, NULL },
	{ NMETHOD_METADATA_END, NULL, "nmethod::_scopes_data_offset" },
	{ NMETHOD_SCOPES, IMMUTABLE, "nmethod::_scopes_data_offset" },
	{ NMETHOD_SCOPES, SCOPES_POINTER, NULL },
	{ NMETHOD_SCOPES, NULL, "nmethod::_scopes_data_offset" },
	{ NMETHOD_SCOPES_END, IMMUTABLE, "nmethod::_immutable_data_size" },
	{ NMETHOD_SCOPES_END, NULL, "nmethod::_scopes_pcs_offset" },
	{ NMETHOD_PCS, IMMUTABLE, "nmethod::_scopes_pcs_offset" },
	{ NMETHOD_PCS, NULL, "nmethod::_scopes_pcs_offset" },
	{ NMETHOD_PCS_END, IMMUTABLE, "nmethod::_scopes_data_offset" },
	{ NMETHOD_PCS_END, NULL, "nmethod::_dependencies_offset" },
	{ NMETHOD_NULL_CHECKS, IMMUTABLE, "nmethod::_nul_chk_table_offset" },
	{ NMETHOD_NULL_CHECKS, NULL, "nmethod::_nul_chk_table_offset" },
	{ NMETHOD_NULL_CHECKS_END, IMMUTABLE, "nmethod::_handler_table_offset" },
	{ NMETHOD_NULL_CHECKS_END, NULL, "nmethod::_nmethod_end_offset" },
};

static bool set(uint16_t *field, int32_t value)
{
	*field = value == NOT_IN_TABLES ? 0 : (uint16_t)value;
	return value != NOT_IN_TABLES;
}

static bool set_in_header(const struct hotspot_tables *tables, const char *names, uint16_t *field)
{
	return set(field, hotspot_offset(tables, names)) &&
	       *field < hotspot_size(tables, "nmethod");
}

static bool find_part(const struct hotspot_tables *tables, const struct part_form *form,
		      struct nmethod_part *part)
{
	*part = (struct nmethod_part){ 0 };
	if (form->base && !set_in_header(tables, form->base, &part->base))
		return false;
	if (!form->offset)
		return true;
	part->offset_size = g_strcmp0(hotspot_field_type(tables, form->offset), "u2") ? 4 : 2;
	return set_in_header(tables, form->offset, &part->offset);
}

static bool find_nmethod(const struct hotspot_tables *tables, struct hotspot_name_layout *layout)
{
	static const struct part_form blob_end = { .offset = "CodeBlob::_size" };
	unsigned found = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(part_forms); i++) {
		enum nmethod_part_name part = part_forms[i].part;
		if (!(found >> part & 1) && find_part(tables, &part_forms[i], &layout->parts[part]))
			found |= 1u << part;
	}
	/* Java 23 and 24 have the fields of Java 8 for the metadata, but mean otherwise by them. */
	if (layout->parts[NMETHOD_SCOPES].offset && layout->parts[NMETHOD_SCOPES].base &&
	    !layout->parts[NMETHOD_METADATA].base) {
		layout->parts[NMETHOD_METADATA].is_in_data = true;
		if (!find_part(tables, &blob_end, &layout->parts[NMETHOD_METADATA_END]))
			return false;
	}
	return found == (1u << NMETHOD_PARTS) - 1 &&
	       set_in_header(tables, "CodeBlob::_oop_maps", &layout->blob_oop_maps) &&
	       set_in_header(tables, "CodeBlob::_frame_complete_offset", &layout->blob_prologue) &&
	       set(&layout->oop_map_count,
		   hotspot_offset(tables, "ImmutableOopMapSet::_count OopMapSet::_om_count"));
}

static bool find_method(const struct hotspot_tables *tables, struct hotspot_name_layout *layout)
{
	int64_t has_lines;
	if (!hotspot_constant(tables,
			      "ConstMethod::_has_linenumber_table "
			      "ConstMethodFlags::_misc_has_linenumber_table",
			      &has_lines))
		return false;
	layout->has_lines = (uint16_t)has_lines;
	return set(&layout->method_code, hotspot_offset(tables, "Method::_code")) &&
	       set(&layout->const_flags,
		   hotspot_offset(tables, "ConstMethod::_flags ConstMethod::_flags._flags")) &&
	       set(&layout->const_words,
		   hotspot_offset(tables, "ConstMethod::_constMethod_size")) &&
	       set(&layout->pool_length, hotspot_offset(tables, "ConstantPool::_length")) &&
	       (set(&layout->pool_source_file,
		    hotspot_offset(tables, "ConstantPool::_source_file_name_index")) ||
		set(&layout->class_source_file,
		    hotspot_offset(tables, "InstanceKlass::_source_file_name_index")));
}

static bool find_class(const struct hotspot_tables *tables, uint32_t version,
		       struct hotspot_name_layout *layout)
{
	/* The tables leave the name out. It follows this link, from Java 21 on a second one, the
	 * loader's class and its bare name. */
	int32_t link = hotspot_offset(tables, "ClassLoaderData::_next");
	if (version > 8)
		layout->loader_name = link + (version < 21 ? 3 : 4) * sizeof(uint64_t);
	return link != NOT_IN_TABLES &&
	       set(&layout->class_loader,
		   hotspot_offset(tables,
				  "Klass::_class_loader_data InstanceKlass::_class_loader_data")) &&
	       set(&layout->loader_object,
		   hotspot_offset(tables, "ClassLoaderData::_class_loader")) &&
	       set(&layout->pool_tags, hotspot_offset(tables, "ConstantPool::_tags")) &&
	       set(&layout->class_methods, hotspot_offset(tables, "InstanceKlass::_methods")) &&
	       set(&layout->class_loop_entries,
		   hotspot_offset(tables, "InstanceKlass::_osr_nmethods_head")) &&
	       set(&layout->next_loop_entry, hotspot_offset(tables, "nmethod::_osr_link"));
}

bool hotspot_find_name_layout(const struct hotspot_tables *tables, uint32_t version,
			      struct hotspot_name_layout *layout)
{
	*layout = (struct hotspot_name_layout){
		.counters = hotspot_static(tables, "PerfMemory::_prologue"),
		.can_redefine =
			hotspot_static(tables, "JvmtiExport::_can_hotswap_or_post_breakpoint"),
		.system_loader = hotspot_static(tables, "SystemDictionary::_java_system_loader"),
		.lowest_byte = version >= 20,
	};
	return find_nmethod(tables, layout) && find_method(tables, layout) &&
	       find_class(tables, version, layout) &&
	       hotspot_size(tables, "PcDesc") == PC_DESC_SIZE &&
	       hotspot_offset(tables, "PcDesc::_pc_offset") == 0 &&
	       hotspot_offset(tables, "PcDesc::_scope_decode_offset") == 4;
}
