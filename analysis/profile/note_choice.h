/* Tells whether a note belongs in a part of a recording, or is about what the part leaves out.
 * A note is only text, so this goes by the pid or the file that it names. */
#pragma once

#include "proto/stream_writer.h"

struct note_choice;

struct note_choice *note_choice_new(void);
void note_choice_free(struct note_choice *choice);

/* Learns the part's processes and files from each packet that is written. */
void note_choice_follow(struct note_choice *choice, const Profd__V1__Packet *packet);
/* After the last of those. */
bool note_choice_keeps(const struct note_choice *choice, const char *text);

/* Stricter: whether it reads "PATH: ...", for a file of the part. */
bool note_choice_has_file(const struct note_choice *choice, const char *text);

/* The first pid that @text names, or 0. */
uint32_t note_pid(const char *text);
