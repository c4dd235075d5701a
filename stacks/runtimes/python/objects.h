/* Reads CPython's types, texts, dicts and attributes. Any address may be wrong. */
#pragma once

#include <glib.h>

#include "stacks/runtimes/managed/reader.h"
#include "stacks/runtimes/python/task_layouts.h"
#include "stacks/target/memory.h"

enum object_kind {
	OBJECT_OTHER,
	OBJECT_TEXT,
	OBJECT_INT,
	OBJECT_DICT,
	OBJECT_SET,
	OBJECT_MODULE,
	OBJECT_NONE,
	/* A coroutine or an asynchronous generator, which in a task only stops to await. */
	OBJECT_COROUTINE,
	OBJECT_GENERATOR,
	/* It only passes an await on, to the object in its first field. */
	OBJECT_RELAY,
	/* These have their subclasses too: asyncio's classes in C, and their twins in Python. */
	OBJECT_FUTURE,
	OBJECT_TASK,
	OBJECT_PYTHON_FUTURE,
	OBJECT_PYTHON_TASK,
	/* A task of C's whose size is not the known one. */
	OBJECT_UNKNOWN_TASK,
};

struct object_type {
	enum object_kind kind;
	/* Without its module; empty where there is no such type. */
	char name[48];
	/* For OBJECT_TASK. What it waits for lies a word before that, and its name a word after. */
	uint16_t task_coroutine;
};

struct python_objects {
	/* With the process's addresses. */
	struct runtime_instance instance;
	const struct python_layout *layout;
	struct python_task_layout more;
	unsigned minor;
	struct target_memory *live;
	/* Of struct object_type, by address. */
	GHashTable *types;
};

/* @objects must not move. @file has no problem. */
void python_objects_init(struct python_objects *objects, const struct runtime_file *file,
			 uint64_t bias, struct target_memory *live);
void python_objects_clear(struct python_objects *objects);
/* A class can be freed, so this is called now and then. It ends the life of all types below. */
void python_objects_forget_types(struct python_objects *objects);

/* 0 where it cannot be read. */
static inline uint64_t python_word(struct target_memory *memory, uint64_t address)
{
	uint64_t word;
	return target_memory_word(memory, address, &word) ? word : 0;
}

/* Never NULL. */
const struct object_type *python_type_at(struct python_objects *objects, uint64_t type);

static inline enum object_kind python_kind_of(struct python_objects *objects,
					      struct target_memory *memory, uint64_t object)
{
	uint64_t type = object ? python_word(memory, object + objects->layout->object_type) : 0;
	return python_type_at(objects, type)->kind;
}

/* The start of a str as UTF-8, to be freed; NULL for any other object. */
char *python_text(struct python_objects *objects, struct target_memory *memory, uint64_t text);

/* These give the address of the word that points to the value; 0 where there is none. */
uint64_t python_dict_slot(struct python_objects *objects, struct target_memory *memory,
			  uint64_t dict, const char *key);
uint64_t python_attribute_slot(struct python_objects *objects, struct target_memory *memory,
			       uint64_t object, const char *name);

/* What get_name() would return, to be freed; or NULL. */
char *python_task_name(struct python_objects *objects, uint64_t task);
