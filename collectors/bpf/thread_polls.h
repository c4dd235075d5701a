/* Wall-clock rounds through the BPF task iterator. */
#pragma once

#include "collectors/bpf/sampler.h"
#include "collectors/bpf/shared.h"
#include "collectors/capture.h"

struct visits;

/* Gives @capture a ledger, and starts the rounds. */
struct visits *visits_start(struct sampler *sampler, struct capture *capture, uint32_t frequency);
void visits_free(struct visits *visits);

/* Enters a visit's record in the ledger. @sample has its thread, and its stack if it waits. */
void visits_take(struct visits *visits, const struct stack_record *record, struct sample *sample);
