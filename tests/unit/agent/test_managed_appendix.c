/* What profd believes of the managed frames behind an event's stack. */
#include "collectors/agent/managed_appendix.h"
#include "tests/unit/suite.h"

#define IDENTITY 77

struct message {
	struct abi_stack stack;
	struct abi_managed_code code;
	char name[8];
	struct abi_managed_frame frame;
	struct abi_managed end;
};

/* Without the code, its bytes pass for the native stack's. */
static struct message message_new(const char *name)
{
	struct message message = {
		.stack.size = sizeof(message) - sizeof(message.stack),
		.code = { IDENTITY, .parts[CODE_NAME] = { 5, 5, 1 } },
		.frame.identity = IDENTITY,
		.end = { .codes_size = name ? sizeof(message.code) + sizeof(message.name) : 0,
			 .frame_count = 1,
			 .kind = RUNTIME_PYTHON,
			 .end = MANAGED_WHOLE },
	};
	g_strlcpy(message.name, name ?: "", sizeof(message.name));
	message.end.seal = abi_managed_seal(&message.stack);
	return message;
}

static const char *name_of(struct managed_store *store, struct message message, uint64_t salt)
{
	struct managed_appendix appendix;
	if (!managed_appendix_read(&appendix, &message.stack, store, salt))
		return "refused";
	struct managed_function *function = managed_store_find(store, appendix.frames[0].identity);
	ck_assert(appendix.lacks_names == !function);
	managed_appendix_clear(&appendix);
	return function ? function->name.function : "unknown";
}

START_TEST(no_agent_reads_or_replaces_anothers_names)
{
	struct managed_store *store = managed_store_new(NULL);
	ck_assert_str_eq(name_of(store, message_new("alice"), 1), "alice");
	ck_assert_str_eq(name_of(store, message_new(NULL), 2), "unknown");
	ck_assert_str_eq(name_of(store, message_new("bobby"), 2), "bobby");
	ck_assert_str_eq(name_of(store, message_new(NULL), 1), "alice");
	managed_store_free(store);
}
END_TEST

START_TEST(false_sizes_and_kinds_are_refused)
{
	struct message messages[9];
	for (size_t i = 0; i < G_N_ELEMENTS(messages); i++)
		messages[i] = message_new("alice");
	messages[0].end.seal++;
	messages[1].end.codes_size += 8;
	messages[2].end.codes_size = 4;
	messages[3].end.frame_count = UINT32_MAX;
	messages[4].end.kind = RUNTIME_KINDS;
	messages[5].end.kind = NO_RUNTIME;
	messages[6].end.end = MANAGED_TOO_DEEP + 1;
	messages[7].code.parts[CODE_NAME].sent = 6;
	messages[8].code.parts[CODE_LINES] = (struct abi_code_part){ UINT32_MAX, UINT32_MAX, 1 };
	struct managed_store *store = managed_store_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(messages); i++)
		ck_assert_str_eq(name_of(store, messages[i], 1), "refused");
	managed_store_free(store);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, no_agent_reads_or_replaces_anothers_names);
	tcase_add_test(tests, false_sizes_and_kinds_are_refused);
}
