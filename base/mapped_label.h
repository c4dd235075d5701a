/* The label that a recording puts on memory which a program has mapped itself. */
#pragma once

#define MAPPED_LABEL_KEY "memory"
#define MAPPED_LABEL_VALUE "mapped"
