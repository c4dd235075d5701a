/* What a crashing process hands over to the reporter. It is part of struct abi_control, so nothing
 * here ever moves, and the reporter trusts none of it. docs/crashes.md explains the protocol. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "agent/arch/abi.h"

/* Whoever takes a crash locks this byte of the memfd first, and keeps it while the reporter lives.
 */
#define ABI_CRASH_LOCK 65

/* The longest that a crash holds the process up, whatever becomes of profd. */
#define ABI_CRASH_WAIT_SECONDS 30

/* An agent that no recording serves runs `profd crash-reporter --from-agent PID [ADDRESS]`. It
 * passes its memfd as this descriptor, or else gives the address of its struct abi_crash. */
#define ABI_CRASH_COMMAND "crash-reporter"
#define ABI_CRASH_DESCRIPTOR 3

#define ABI_CRASH_DIR_VARIABLE "PROFD_CRASH_DIR"
#define ABI_CRASH_HANDLER_VARIABLE "PROFD_CRASH_HANDLER"

#define ABI_FAULT_LIMIT 64
#define ABI_EXCEPTION_LIMIT 128

enum abi_crash_phase {
	ABI_CRASH_NONE,
	/* Offered to the recording in the slot `listener`, until it or the agent swaps this out.
	 */
	ABI_CRASH_PENDING,
	ABI_CRASH_TAKEN,
	ABI_CRASH_RELEASED,
};

struct abi_signal {
	/* 0 for none. */
	int32_t number;
	int32_t code;
	/* The sender's pid where it was sent, and else the address of the fault. */
	uint64_t source;
};

enum abi_fault_flag {
	/* The process runs on after its release, for a handler of its own. */
	ABI_FAULT_GOES_ON = 1,
	ABI_FAULT_FAILFAST = 2,
	/* The program's handler for this signal ended the process with an exit. */
	ABI_FAULT_EXITED = 4,
};

struct abi_fault {
	/* In the process's own pid namespace. Stored last. */
	_Atomic uint32_t tid;
	uint32_t flags;
	struct abi_signal signal;
	/* The earlier signal whose handler was running. */
	struct abi_signal handling;
	/* A bit for each of the registers, which are in DWARF's order. */
	uint64_t known_registers;
	uint64_t registers[ABI_REGISTER_COUNT];
	uint64_t reserved[ABI_FAULT_SIZE / 8 - 6 - ABI_REGISTER_COUNT];
};

/* Text ends with a zero, or at the end of its room. */
struct abi_exception {
	char type[256];
	char message[768];
};

struct abi_crash {
	_Atomic uint32_t phase;
	uint32_t listener;
	/* Whether the agent's signal handlers are in place. */
	_Atomic uint32_t is_armed;
	/* May pass ABI_FAULT_LIMIT. The first fault is the one that is reported. */
	_Atomic uint32_t fault_count;
	/* A robust futex of the reporter's, like abi_listener.life. */
	_Atomic uint32_t reporter_life;
	uint32_t reserved[891];
	/* Whose each exception is; 0 where it is unused. */
	_Atomic uint32_t exception_tids[ABI_EXCEPTION_LIMIT];
	char failfast_message[4096];
	struct abi_fault faults[ABI_FAULT_LIMIT];
	struct abi_exception exceptions[ABI_EXCEPTION_LIMIT];
};

_Static_assert(sizeof(struct abi_fault) == ABI_FAULT_SIZE, "the layout is frozen");
_Static_assert(sizeof(struct abi_crash) == (136 << 10) + 64 * ABI_FAULT_SIZE,
	       "the layout is frozen");
