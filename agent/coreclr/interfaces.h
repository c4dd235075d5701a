/* The part of .NET's profiling interfaces that profd uses. The SDK ships no header for them.
 * Released slots, flags and ids never change. */
#pragma once

#include "agent/coreclr/com.h"

/* The runtime's id of a module, class, method, thread or object. */
typedef uintptr_t clr_id;
/* A row of a module's metadata. */
typedef uint32_t clr_token;

/* clang-format off */
#define PROFILER_INFO_9_ID \
	{ 0x008170db, 0xf8cc, 0x4796, { 0x9a, 0x51, 0xdc, 0x8a, 0xa0, 0xb4, 0x70, 0x12 } }
#define METADATA_IMPORT_ID \
	{ 0x7dac8207, 0xd3ae, 0x4c75, { 0x9b, 0x67, 0x92, 0x80, 0x1a, 0x49, 0x7d, 0x44 } }
/* The first words of the ids of IUnknown and of ICorProfilerCallback 1 to 11. */
#define CALLBACK_ID_STARTS \
	{ 0, 0x176fbed1, 0x8a8cc829, 0x4fd2ed52, 0x7b63b2e3, 0x8dfba405, 0xfc13df4b, 0xf76a2dba, \
	  0x5bed9b15, 0x27583ec3, 0xcec5b60e, 0x42350846 }
/* clang-format on */

enum {
	MONITOR_CLASSES = 0x2,
	MONITOR_MODULES = 0x4,
	MONITOR_ASSEMBLIES = 0x8,
	MONITOR_JIT = 0x20,
	MONITOR_EXCEPTIONS = 0x40,
	MONITOR_ALLOCATIONS = 0x100,
	MONITOR_THREADS = 0x200,
	MONITOR_SUSPENSIONS = 0x10000,
	MONITOR_PRECOMPILED_SEARCHES = 0x20000,
	/* Only at start-up, and then for good. */
	ALLOW_ALLOCATIONS = 0x800000,
};

/* The mask's upper half. */
enum {
	MONITOR_DYNAMIC_METHOD_UNLOADS = 0x4,
	/* Unlike the lower half's flag for the GC, this one leaves concurrent collection on. */
	MONITOR_BASIC_GC = 0x10,
};

enum { SUSPEND_FOR_GC = 1, SUSPEND_FOR_BACKGROUND_GC = 7 };

struct code_range {
	uintptr_t start;
	uint64_t size;
};

struct field_offset {
	clr_token field;
	uint32_t offset;
};

struct generation_range {
	int32_t generation;
	uintptr_t start;
	uint64_t used, reserved;
};

/* ICorProfilerInfo 1 to 9. Text comes as (room, &length, buffer), with a null that counts. */
COM_METHOD(3, get_class_of_object, clr_id object, clr_id *class);
/* RESULT_OK for an array, and another success for the rest. */
COM_METHOD(11, get_array_shape, clr_id class, int32_t *element_type, clr_id *element,
	   uint32_t *rank);
COM_METHOD(15, get_method, clr_id method, clr_id *class, clr_id *module, clr_token *token);
COM_METHOD(20, get_module, clr_id module, const uint8_t **base, uint32_t room, uint32_t *length,
	   char16_t *path, clr_id *assembly);
COM_METHOD(21, get_metadata, clr_id module, uint32_t flags, const struct guid *interface,
	   struct com **metadata);
COM_METHOD(26, get_assembly, clr_id assembly, uint32_t room, uint32_t *length, char16_t *name,
	   clr_id *domain, clr_id *module);
COM_METHOD(39, get_string_layout, uint32_t *room_offset, uint32_t *length_offset,
	   uint32_t *text_offset);
COM_METHOD(38, get_method_instance, clr_id method, uintptr_t frame, clr_id *class, clr_id *module,
	   clr_token *token, uint32_t room, uint32_t *count, clr_id *type_arguments);
COM_METHOD(40, get_class_layout, clr_id class, struct field_offset *fields, uint32_t room,
	   uint32_t *count, uint32_t *size);
COM_METHOD(41, get_class, clr_id class, clr_id *module, clr_token *token, clr_id *parent,
	   uint32_t room, uint32_t *count, clr_id *type_arguments);
COM_METHOD(54, get_generations, uint32_t room, uint32_t *count, struct generation_range *ranges);
COM_METHOD(58, request_detach, uint32_t expected_milliseconds);
COM_METHOD(71, list_threads, struct com **list);
COM_METHOD(80, get_object_size, clr_id object, uint64_t *size);
COM_METHOD(82, set_event_mask, uint32_t lower, uint32_t upper);
COM_METHOD(87, is_dynamic_method, clr_id method, int32_t *answer);
COM_METHOD(89, get_dynamic_method, clr_id method, clr_id *module, const uint8_t **signature,
	   uint32_t *signature_size, uint32_t room, uint32_t *length, char16_t *name);
COM_METHOD(90, get_code_starts, clr_id method, clr_id revision, uint32_t room, uint32_t *count,
	   uintptr_t *starts);
COM_METHOD(92, get_code, uintptr_t start, uint32_t room, uint32_t *count,
	   struct code_range *ranges);

/* ICorProfilerThreadEnum */
COM_METHOD(7, next_threads, uint32_t room, clr_id *threads, uint32_t *count);

/* IMetaDataImport. Text comes as (buffer, room, &length). */
/* It returns nothing. */
COM_METHOD(3, close_list, void *cursor);
COM_METHOD(12, get_type_row, clr_token type, char16_t *name, uint32_t room, uint32_t *length,
	   uint32_t *flags, clr_token *base);
COM_METHOD(14, get_type_reference, clr_token type, clr_token *scope, char16_t *name, uint32_t room,
	   uint32_t *length);
COM_METHOD(19, list_methods_named, void **cursor, clr_token type, const char16_t *name,
	   clr_token *methods, uint32_t room, uint32_t *count);
COM_METHOD(28, find_field, clr_token type, const char16_t *name, const uint8_t *signature,
	   uint32_t signature_size, clr_token *field);
COM_METHOD(30, get_method_row, clr_token method, clr_token *type, char16_t *name, uint32_t room,
	   uint32_t *length, uint32_t *attributes, const uint8_t **signature,
	   uint32_t *signature_size, uint32_t *code_offset, uint32_t *flags);
COM_METHOD(62, get_enclosing_type, clr_token type, clr_token *enclosing);

/* ICorProfilerCallback 1 to 11. */
#define CALLBACK_COUNT 98
COM_METHOD(3, initialize, struct com *runtime);
COM_METHOD(4, shutdown);
COM_METHOD(9, assembly_load_started, clr_id assembly);
COM_METHOD(10, assembly_load_finished, clr_id assembly, hresult result);
COM_METHOD(11, assembly_unload_started, clr_id assembly);
COM_METHOD(12, assembly_unload_finished, clr_id assembly, hresult result);
COM_METHOD(13, module_load_started, clr_id module);
COM_METHOD(14, module_load_finished, clr_id module, hresult result);
COM_METHOD(15, module_unload_started, clr_id module);
COM_METHOD(16, module_unload_finished, clr_id module, hresult result);
COM_METHOD(18, class_load_started, clr_id class);
COM_METHOD(19, class_load_finished, clr_id class, hresult result);
COM_METHOD(21, class_unload_finished, clr_id class, hresult result);
COM_METHOD(23, jit_started, clr_id method, int32_t may_block);
COM_METHOD(24, jit_finished, clr_id method, hresult result, int32_t may_block);
COM_METHOD(26, precompiled_search_finished, clr_id method, int32_t result);
COM_METHOD(29, thread_created, clr_id thread);
COM_METHOD(30, thread_destroyed, clr_id thread);
COM_METHOD(42, suspend_started, int32_t reason);
COM_METHOD(43, suspend_finished);
COM_METHOD(44, suspend_aborted);
COM_METHOD(45, resume_started);
COM_METHOD(46, resume_finished);
COM_METHOD(50, object_allocated, clr_id object, clr_id class);
COM_METHOD(54, exception_thrown, clr_id exception);
COM_METHOD(57, filter_entered, clr_id method);
COM_METHOD(64, finally_entered, clr_id method);
COM_METHOD(66, catch_entered, clr_id method, clr_id exception);
COM_METHOD(67, catch_left);
COM_METHOD(72, thread_renamed, clr_id thread, uint32_t length, const char16_t *name);
COM_METHOD(73, gc_started, int32_t count, const int32_t *is_collected, int32_t reason);
COM_METHOD(75, gc_finished);
COM_METHOD(80, initialize_for_attach, struct com *runtime, const void *data, uint32_t size);
COM_METHOD(81, attach_complete);
COM_METHOD(82, detach_succeeded);
COM_METHOD(92, dynamic_jit_started, clr_id method, int32_t may_block, const uint8_t *il,
	   uint32_t il_size);
COM_METHOD(93, dynamic_jit_finished, clr_id method, hresult result, int32_t may_block);
COM_METHOD(94, dynamic_method_unloaded, clr_id method);
COM_METHOD(97, load_as_notification_only, int32_t *answer);
