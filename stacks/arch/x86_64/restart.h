/* The kernel's own results for a system call that is to start again, as a tracer sees them. */
#pragma once

/* Unless a handler without SA_RESTART runs, which then sees EINTR. */
#define ERESTARTSYS 512
#define ERESTARTNOINTR 513
/* These two: unless any handler runs. The second goes on through restart_syscall(). */
#define ERESTARTNOHAND 514
#define ERESTART_RESTARTBLOCK 516
