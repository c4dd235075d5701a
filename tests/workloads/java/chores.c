/* The native method of Chores.java. */
void Java_Chores_fault(void *environment, void *class, unsigned char is_due);

void Java_Chores_fault(void *environment, void *class, unsigned char is_due)
{
	if (is_due)
		*(volatile int *)8 = 1;
}
