/* Two global functions with the same code, for a linker to fold. */
static volatile int sink;

void same_a(void);
void same_bb(void);

__attribute__((noinline)) void same_a(void)
{
	for (int i = 0; i < 50000000; i++)
		sink += i;
}

__attribute__((noinline)) void same_bb(void)
{
	for (int i = 0; i < 50000000; i++)
		sink += i;
}

int main(void)
{
	same_a();
	same_bb();
	return 0;
}
