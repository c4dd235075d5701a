/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What can end a wait. BPF and the host both compile this. The numbers are the stream's. */
#pragma once

enum waker_kind {
	WAKER_UNKNOWN,
	WAKER_THREAD,
	/* A process that is not recorded. */
	WAKER_OUTSIDER,
	WAKER_TIMER,
	/* A timer's signal. */
	WAKER_ALARM,
	WAKER_DISK,
	WAKER_NETWORK,
	WAKER_INTERRUPT,
};
