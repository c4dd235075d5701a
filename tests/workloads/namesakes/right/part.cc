/* A static function, whose name and file name the other folder has too. */
#include "tests/workloads/namesakes/burn.h"

APART static void helper()
{
	BURN(2);
}

void right()
{
	helper();
}
