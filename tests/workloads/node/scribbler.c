/* An add-on whose damage(function, seed, seconds) overwrites one word of an object that V8 reaches
 * from the function, computes for a while, and puts the word back. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "tests/workloads/node/add_on.h"

/* These fail, where a plain access would crash. */
static bool peek(uint64_t address, uint64_t *word)
{
	return process_vm_readv(getpid(), &(struct iovec){ word, 8 }, 1,
				&(struct iovec){ (void *)address, 8 }, 1, 0) == 8;
}

static bool poke(uint64_t address, uint64_t word)
{
	return process_vm_writev(getpid(), &(struct iovec){ &word, 8 }, 1,
				 &(struct iovec){ (void *)address, 8 }, 1, 0) == 8;
}

static bool is_object(uint64_t word)
{
	uint64_t map;
	return word % 8 == 1 && peek(word - 1, &map) && map % 8 == 1;
}

static bool is_string(uint64_t object)
{
	return *(uint16_t *)(*(uint64_t *)(object - 1) + 11) < 128;
}

/* A string's characters are spared, since nobody could tell that they are wrong. So are the words
 * after an object's end, as far as the next object's map shows that. */
static uint64_t choose_word(uint64_t object, unsigned *seed)
{
	unsigned size = *(uint8_t *)(*(uint64_t *)(object - 1) + 7);
	unsigned words = is_string(object) ? 2 : size ? size : 6;
	return object - 1 + 8 * (rand_r(seed) % words);
}

static double cpu_seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

__attribute__((noinline)) static void spin_while_damaged(double seconds)
{
	for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
		for (volatile int i = 0; i < 10000; i++)
			;
}

static napi_value damage(napi_env env, napi_callback_info info)
{
	napi_value arguments[3];
	unsigned seed;
	double seconds;
	napi_get_cb_info(env, info, &(size_t){ 3 }, arguments, NULL, NULL);
	napi_get_value_uint32(env, arguments[1], &seed);
	napi_get_value_double(env, arguments[2], &seconds);

	/* Its SharedFunctionInfo is the fourth or fifth word. */
	uint64_t function = *(uint64_t *)arguments[0], object = function, word;
	uint64_t address = object - 1 + 8 * (3 + rand_r(&seed) % 2);
	for (int depth = rand_r(&seed) % 4; depth && peek(address, &word) && is_object(word);
	     depth--)
		address = choose_word(object = word, &seed);
	const uint64_t values[] = {
		0xdeadbeefdeadbeef, 0x7ffffffe7ffffffe, -1, 9, object, function
	};
	bool is_damaged = peek(address, &word) && poke(address, values[rand_r(&seed) % 6]);
	spin_while_damaged(seconds);
	if (is_damaged)
		poke(address, word);
	return NULL;
}

NAPI_MODULE_INIT()
{
	napi_value function;
	napi_create_function(env, "damage", NAPI_AUTO_LENGTH, damage, NULL, &function);
	return function;
}
