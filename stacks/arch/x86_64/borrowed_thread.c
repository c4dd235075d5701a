/* Builds the signal frame that the kernel would build, from what ptrace gives. */
#include "stacks/arch/borrowed_thread.h"

#include <cpuid.h>
#include <elf.h>
#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include "arch/load_frame.h"
#include "arch/restart.h"
#include "stacks/arch/stopped_thread.h"

#define RED_ZONE 128
#define CALL_INSTRUCTION_SIZE 2
#define NATIVE_CODE_SEGMENT 0x33
/* Trap, direction and alignment check. */
#define FLAGS_THAT_C_FORBIDS (1u << 8 | 1u << 10 | 1u << 18)
/* UC_FP_XSTATE, UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS. */
#define CONTEXT_FLAGS 7

#define XSAVE_LEAF 0xd
#define XSAVE_ALIGNMENT 64
#define XSAVE_HEADER 512
#define XSAVE_SMALLEST 576
#define XSAVE_LARGEST (16 << 10)
#define X87_AND_SSE 3

struct vector_state {
	size_t size;
	uint8_t bytes[XSAVE_LARGEST + FP_XSTATE_MAGIC2_SIZE];
};

static bool is_interrupted(const struct user_regs_struct *saved)
{
	uint64_t failure = -saved->rax;
	return (int64_t)saved->orig_rax >= 0 && failure >= ERESTARTSYS &&
	       failure <= ERESTART_RESTARTBLOCK;
}

bool borrowed_thread_read(pid_t tid, struct borrowed_thread *thread)
{
	struct user_regs_struct saved;
	if (!stopped_thread_read(tid, &thread->registers) ||
	    ptrace(PTRACE_GETREGS, tid, 0, &saved) != 0 ||
	    ptrace(PTRACE_GETSIGMASK, tid, sizeof(thread->signal_mask), &thread->signal_mask) != 0)
		return false;
	thread->tid = tid;
	thread->call = (int64_t)saved.orig_rax;
	thread->result = (int64_t)saved.rax;
	thread->call_state = is_interrupted(&saved) ? CALL_INTERRUPTED
			     : thread->call >= 0    ? CALL_ENDED
						    : CALL_NONE;
	/* After an earlier stop it may be on its way back into a call, by the restart block. */
	return saved.cs == NATIVE_CODE_SEGMENT && saved.rax != SYS_restart_syscall;
}

bool borrowed_thread_set_argument(struct borrowed_thread *thread, unsigned index, uint64_t value)
{
#define OFFSET(name) offsetof(struct user_regs_struct, name)
	static const size_t offsets[SYSTEM_CALL_ARGUMENTS] = { OFFSET(rdi), OFFSET(rsi),
							       OFFSET(rdx), OFFSET(r10),
							       OFFSET(r8),  OFFSET(r9) };
	return ptrace(PTRACE_POKEUSER, thread->tid, offsets[index], value) == 0;
}

bool status_has_shadow_stack(const char *status)
{
	const char *line = strstr(status, "\nx86_Thread_features:");
	return line && g_strstr_len(line, strchrnul(line + 1, '\n') - line, "shstk");
}

/* For a processor without XSAVE, as some emulators present. Its description stays blank. */
static bool read_x87_and_sse(pid_t tid, struct vector_state *state)
{
	state->size = XSAVE_HEADER;
	if (ptrace(PTRACE_GETFPREGS, tid, 0, state->bytes) != 0)
		return false;
	memset(state->bytes + XSAVE_SOFTWARE_BYTES, 0, XSAVE_HEADER - XSAVE_SOFTWARE_BYTES);
	return true;
}

/* ptrace gives room for all that the processor has. Of a frame that is larger than the thread's own
 * would be, rt_sigreturn() silently restores only x87 and SSE. So this ends with the last part that
 * is in use. */
static bool read_vectors(pid_t tid, struct vector_state *state)
{
	struct iovec room = { state->bytes, XSAVE_LARGEST };
	if (ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &room) != 0)
		return errno == ENODEV && read_x87_and_sse(tid, state);
	uint64_t features;
	memcpy(&features, state->bytes + XSAVE_HEADER, sizeof(features));
	uint32_t end = XSAVE_SMALLEST;
	for (unsigned feature = 2; feature < 63; feature++) {
		unsigned size = 0, offset = 0, unused;
		if (features >> feature & 1)
			__cpuid_count(XSAVE_LEAF, feature, size, offset, unused, unused);
		end = MAX(end, offset + size);
	}
	if (end > room.iov_len)
		return false;
	state->size = end + FP_XSTATE_MAGIC2_SIZE;
	const struct _fpx_sw_bytes description = { .magic1 = FP_XSTATE_MAGIC1,
						   .extended_size = state->size,
						   .xstate_bv = features | X87_AND_SSE,
						   .xstate_size = end };
	memcpy(state->bytes + XSAVE_SOFTWARE_BYTES, &description, sizeof(description));
	memcpy(state->bytes + end, &(uint32_t){ FP_XSTATE_MAGIC2 }, FP_XSTATE_MAGIC2_SIZE);
	return true;
}

static void keep_registers(const struct user_regs_struct *from, greg_t *to)
{
	const uint64_t values[] = {
		from->r8,
		from->r9,
		from->r10,
		from->r11,
		from->r12,
		from->r13,
		from->r14,
		from->r15,
		from->rdi,
		from->rsi,
		from->rbp,
		from->rbx,
		from->rdx,
		from->rax,
		from->rcx,
		from->rsp,
		from->rip,
		from->eflags,
		from->cs | from->ss << 48,
	};
	G_STATIC_ASSERT(G_N_ELEMENTS(values) == REG_CSGSFS + 1);
	memcpy(to, values, sizeof(values));
}

/* As the kernel would have done at the end of the stop. */
static void restart_call(const struct user_regs_struct *saved, struct load_frame *frame)
{
	uint64_t kind = -saved->rax;
	frame->keeps_restart_block = kind == ERESTART_RESTARTBLOCK;
	frame->machine.gregs[REG_RAX] =
		frame->keeps_restart_block ? SYS_restart_syscall : (greg_t)saved->orig_rax;
	frame->machine.gregs[REG_RIP] -= CALL_INSTRUCTION_SIZE;
	frame->interrupting_signals = kind == ERESTARTNOINTR ? 0 : ~frame->signal_mask;
	frame->restarting_flags = kind == ERESTARTSYS ? SA_RESTART : 0;
}

static bool push(int memory, uint64_t *sp, const void *bytes, size_t size, uint64_t alignment)
{
	*sp = (*sp - size) & -alignment;
	return pwrite(memory, bytes, size, (off_t)*sp) == (ssize_t)size;
}

bool borrowed_thread_send(const struct borrowed_thread *thread, int memory, uint64_t stub,
			  const struct load_request *request, const char *path,
			  const char *function)
{
	pid_t tid = thread->tid;
	struct user_regs_struct saved;
	struct vector_state vectors;
	struct load_frame frame = { .flags = CONTEXT_FLAGS,
				    .signal_mask = thread->signal_mask,
				    .request = *request };
	if (ptrace(PTRACE_GETREGS, tid, 0, &saved) != 0 || !read_vectors(tid, &vectors))
		return false;
	keep_registers(&saved, frame.machine.gregs);
	if (is_interrupted(&saved))
		restart_call(&saved, &frame);

	uint64_t sp = saved.rsp - RED_ZONE;
	if (!push(memory, &sp, vectors.bytes, vectors.size, XSAVE_ALIGNMENT))
		return false;
	memcpy(&frame.machine.fpregs, &sp, sizeof(sp));
	if (!push(memory, &sp, path, strlen(path) + 1, 1))
		return false;
	frame.path = sp;
	if (!push(memory, &sp, function, strlen(function) + 1, 1))
		return false;
	frame.function = sp;
	if (!push(memory, &sp, &frame, sizeof(frame), 16))
		return false;

	/* An interrupted call stays so, and the kernel chooses between the stub's two entries. */
	saved.rip = stub + (is_interrupted(&saved) ? CALL_INSTRUCTION_SIZE : 0);
	saved.rsp = sp;
	saved.eflags &= ~(uint64_t)FLAGS_THAT_C_FORBIDS;
	if (ptrace(PTRACE_SETREGS, tid, 0, &saved) != 0)
		return false;
	/* Only now, or profd's death would leave them blocked. A signal that has come during the
	 * stop then finds the thread where it was, and not in the stub. */
	uint64_t mask = frame.signal_mask | request->delayed_signals;
	ptrace(PTRACE_SETSIGMASK, tid, sizeof(mask), &mask);
	return true;
}

bool borrowed_thread_finish_transfer(const struct borrowed_thread *thread, int memory,
				     uint64_t stub)
{
	struct user_regs_struct saved;
	if (ptrace(PTRACE_GETREGS, thread->tid, 0, &saved) != 0)
		return false;
	const uint64_t kept[] = { saved.rax, saved.rsi, saved.rdx, saved.eflags, saved.rip };
	uint64_t sp = saved.rsp - RED_ZONE;
	if (!push(memory, &sp, kept, sizeof(kept), 1))
		return false;
	saved.rsi += saved.rax;
	saved.rdx -= saved.rax;
	saved.rax = saved.orig_rax;
	saved.orig_rax = UINT64_MAX;
	saved.rsp = sp;
	saved.rip = stub + ((uintptr_t)load_stub_finish - (uintptr_t)load_stub_start);
	return ptrace(PTRACE_SETREGS, thread->tid, 0, &saved) == 0;
}
