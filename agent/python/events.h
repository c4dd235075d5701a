/* Gives each event's stack its Python frames. */
#pragma once

/* Call it once the process has an interpreter. */
void python_events_start(void);
