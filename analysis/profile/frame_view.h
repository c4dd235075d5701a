/* Which frames of a stack each value of --frames shows. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum frame_view { VIEW_MIXED, VIEW_ALL, VIEW_MANAGED, VIEW_NATIVE, VIEW_COUNT };

struct frame_choice {
	enum frame_view view;
	/* Each row is to have its stack in the other views too, for the page's switch. */
	bool keeps_other_views;
	/* What --hide leaves out of every view; or NULL. Not owned. */
	struct hidden_names *hidden;
};

const char *frame_view_name(enum frame_view view);
/* A NULL @text is the default. A failure is a G_OPTION_ERROR. */
gboolean frame_view_parse(const char *option, const char *text, enum frame_view *view,
			  GError **error);

#define FRAMES_HELP "Which frames to show; mixed (default) hides a runtime's own"
#define FRAMES_VALUES "mixed|all|managed|native"
#define FRAMES_OPTION(text)                                                               \
	{                                                                                 \
		"frames", 0, 0, G_OPTION_ARG_FILENAME, (text), FRAMES_HELP, FRAMES_VALUES \
	}

enum frame_role {
	/* The kernel's frames too. */
	ROLE_NATIVE,
	/* A runtime's own code, and the code that it generates for itself. */
	ROLE_RUNTIME,
	/* Managed: known by its address, as in .NET; or read from its runtime, as in Java. */
	ROLE_COMPILED,
	ROLE_INTERPRETED,
	/* Stands for interpreted frames that could not be read. */
	ROLE_MISSING,
	ROLE_TRUNCATED,
};

struct frame_nature {
	/* A FrameKind. */
	uint32_t kind;
	bool is_named;
	/* It lies in a runtime's file, or in code that the runtime has generated for itself. */
	bool is_runtimes_own;
};

enum frame_role frame_role_of(struct frame_nature frame, bool has_caller);

/* For a frame of a stack that has one of ROLE_INTERPRETED. In any other, `mixed` is `all`. */
bool frame_view_shows(enum frame_view view, enum frame_role role);
