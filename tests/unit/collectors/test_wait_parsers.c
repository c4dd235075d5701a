/* What reads a target's locks and sockets, on made ones and on noise. */
#include <arpa/inet.h>
#include <pthread.h>
#include <sys/stat.h>

#include "collectors/wall/descriptors.h"
#include "collectors/wall/socket_tables.h"
#include "daemon/snapshot/glibc_locks.h"
#include "stacks/arch/stopped_thread.h"
#include "tests/unit/suite.h"

#define TURNS 2000
#define START 0x10000
#define HIGHEST_TID (1 << 22)

static struct glibc_lock read_lock(const void *bytes, size_t size, const uint64_t arguments[4])
{
	struct copied_memory copy = { .ranges = { { START, size, bytes } } };
	struct registers registers = { 0 };
	for (int i = 0; i < 4; i++)
		register_set(&registers, system_call_registers[i], arguments[i]);
	return glibc_lock_read(copied_memory_open(&copy), &registers);
}

START_TEST(a_mutex_gives_its_owner_unless_it_is_cut_off)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	for (int turn = 0; turn < TURNS; turn++) {
		int type = g_rand_int_range(random, 0, PTHREAD_MUTEX_ADAPTIVE_NP + 1);
		pthread_mutex_t mutex = {
			.__data = { .__lock = 2,
				    .__kind = type,
				    .__count = type == PTHREAD_MUTEX_RECURSIVE,
				    .__owner = g_rand_int_range(random, 1, HIGHEST_TID),
				    .__nusers = g_rand_int_range(random, 1, 1000) }
		};
		const uint64_t call[] = { START, FUTEX_WAIT_PRIVATE, 2, 0 };
		struct glibc_lock lock = read_lock(&mutex, sizeof(mutex), call);
		ck_assert(lock.kind == LOCK_MUTEX && lock.address == START);
		ck_assert_int_eq(lock.owner, mutex.__data.__owner);
		ck_assert(
			!read_lock(&mutex, g_rand_int_range(random, 0, sizeof(mutex)), call).kind);
	}
}

/* Mostly what locks hold, or nothing would get past the first check. */
static uint32_t likely_word(GRand *random)
{
	static const uint32_t words[] = {
		0, 0, 0, 0, 0, 1, 1, 2, 2, 3, 16, 128, FUTEX_WAITERS | 1
	};
	guint choice = g_rand_int_range(random, 0, G_N_ELEMENTS(words) + 1);
	return choice < G_N_ELEMENTS(words) ? words[choice] : g_rand_int(random);
}

START_TEST(any_memory_gives_no_lock_or_one_with_a_possible_owner)
{
	static const uint32_t commands[] = { FUTEX_WAIT, FUTEX_WAIT_BITSET, FUTEX_LOCK_PI,
					     FUTEX_WAKE };
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	unsigned found = 0;
	for (int turn = 0; turn < 10 * TURNS; turn++) {
		uint32_t words[16];
		for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
			words[i] = likely_word(random);
		uint32_t command = commands[turn % G_N_ELEMENTS(commands)];
		uint64_t call[4] = { START + 4 * g_rand_int_range(random, -2, 18) };
		call[1] = command | (g_rand_boolean(random) ? FUTEX_PRIVATE_FLAG : 0);
		call[2] = likely_word(random);
		call[3] = likely_word(random);
		struct glibc_lock lock = read_lock(words, sizeof(words), call);
		if (!lock.kind)
			continue;
		found++;
		ck_assert(command != FUTEX_WAKE && lock.owner > 0 && lock.owner <= HIGHEST_TID);
		ck_assert(lock.address - START < sizeof(words));
	}
	ck_assert_uint_gt(found, 0);
}

static char *text_from_table(GString *table, struct descriptor_facts facts)
{
	g_autoptr(GHashTable) wanted = g_hash_table_new(g_int64_hash, g_int64_equal);
	g_hash_table_insert(wanted, &facts.inode, &facts);
	FILE *file = fmemopen(table->str, table->len, "r");
	socket_tables_read_tcp(file, wanted);
	fclose(file);
	return descriptor_text(&facts);
}

START_TEST(a_tcp_peer_is_read_back_and_a_damaged_line_is_harmless)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	for (int turn = 0; turn < TURNS; turn++) {
		bool is_long = turn % 2;
		struct descriptor_facts facts = { .inode = g_rand_int(random),
						  .mode = S_IFSOCK,
						  .family = is_long ? AF_INET6 : AF_INET,
						  .socket_type = SOCK_STREAM };
		uint32_t address[4], port = g_rand_int_range(random, 1, 65536);
		g_autoptr(GString) line = g_string_new("   0: 0100007F:1F90 ");
		for (int i = 0; i < (is_long ? 4 : 1); i++)
			g_string_append_printf(line, "%08X", address[i] = g_rand_int(random));
		g_string_append_printf(line, ":%04X 01 0:0 00:0 0 1000 0 %u 1\n", port,
				       (unsigned)facts.inode);
		char host[INET6_ADDRSTRLEN];
		inet_ntop(facts.family, address, host, sizeof(host));
		g_autofree char *expected =
			g_strdup_printf(is_long ? "tcp [%s]:%u" : "tcp %s:%u", host, port);
		g_autofree char *text = text_from_table(line, facts);
		ck_assert_str_eq(text, expected);

		char noise = "F: \n\xff"[g_rand_int_range(random, 0, 6)];
		int at = g_rand_int_range(random, 0, (int)line->len);
		for (int count = 1 << g_rand_int_range(random, 0, 10); count--;)
			g_string_insert_c(line, at, noise);
		g_autofree char *damaged = text_from_table(line, facts);
		ck_assert(g_str_has_prefix(damaged, "tcp") && g_str_is_ascii(damaged));
	}
}

START_TEST(any_facts_give_a_short_text)
{
	static const uint16_t modes[] = { S_IFSOCK, S_IFIFO, S_IFREG, S_IFCHR };
	static const uint16_t families[] = { 0, AF_UNIX, AF_INET, AF_INET6, AF_NETLINK };
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	for (int turn = 0; turn < TURNS; turn++) {
		struct descriptor_facts facts = { .mode = modes[turn % 4],
						  .family = families[turn % 5],
						  .is_anonymous = turn % 3,
						  .is_listening = turn % 7 };
		facts.name_size = g_rand_int(random) >> g_rand_int_range(random, 16, 32);
		facts.port = likely_word(random);
		for (size_t i = 0; i < sizeof(facts.name); i++)
			facts.name[i] = (char)(turn % 11 ? likely_word(random) : 'x');
		g_autofree char *text = descriptor_text(&facts);
		ck_assert_uint_le(strlen(text), sizeof(facts.name) + strlen("unix listening on @"));
	}
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_mutex_gives_its_owner_unless_it_is_cut_off, 0, 2);
	tcase_add_loop_test(tests, any_memory_gives_no_lock_or_one_with_a_possible_owner, 0, 2);
	tcase_add_loop_test(tests, a_tcp_peer_is_read_back_and_a_damaged_line_is_harmless, 0, 2);
	tcase_add_loop_test(tests, any_facts_give_a_short_text, 0, 2);
}
