/* Tells the user's code from the libraries that come with a language. Sites, waits and crashes all
 * blame the innermost function of the highest layer that their stack has. */
#pragma once

#include <stdbool.h>

enum code_layer {
	/* What starts a program or a thread, and so is in every stack. */
	LAYER_START,
	/* profd's own. */
	LAYER_PROFD,
	/* The C library, the loader and allocators. */
	LAYER_SYSTEM,
	/* The standard libraries of C++, Rust and Go. */
	LAYER_STANDARD,
	/* A virtual machine, and then its class library. */
	LAYER_RUNTIME,
	LAYER_CLASS_LIBRARY,
	/* Installed packages of Python and Node.js, and the scripts that start them. */
	LAYER_PACKAGE,
	/* All else, with other libraries that the user chose, and code that nothing is known of. */
	LAYER_USER,
};

/* Each text may be NULL or empty. */
struct code_names {
	/* The function's bare name, and its signature as the stream has it. */
	const char *function, *signature;
	/* The last part of the path of the program or library. */
	const char *module;
	const char *file;
	bool is_inlined, is_interpreted, is_stub;
};

enum code_layer code_layer_of(struct code_names names);

/* Whether @function, which is native, is a way into an allocator. It may be NULL. */
bool code_enters_allocator(const char *function);

/* What a frame says about who is to blame; or a stack, as far as it has been followed. */
struct blame {
	enum code_layer layer;
	/* It is, or has, an interpreted function. */
	bool is_interpreted;
	/* Native code that is not the user's where an interpreter calls it. Only of a frame. */
	bool is_installed;
};

/* For a frame whose functions' highest layer is @layer, in the file at @path. */
struct blame blame_of_frame(enum code_layer layer, bool is_interpreted, const char *path,
			    bool holds_runtime);

/* Follows @stack, which starts as zeros at the root, into @frame. True if that takes the blame. */
bool blame_follow(struct blame *stack, struct blame frame);
