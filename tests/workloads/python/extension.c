/* A Python extension module that calls back, reads in the kernel, and damages memory for a while.
 */
#include <Python.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

PyMODINIT_FUNC PyInit_extension(void);

static PyObject *call_back(PyObject *module, PyObject *callback)
{
	PyObject *result = PyObject_CallNoArgs(callback);
	if (!result)
		return NULL;
	Py_DECREF(result);
	Py_RETURN_NONE;
}

/* Gives up the GIL meanwhile. */
static PyObject *read_zeros(PyObject *module, PyObject *unused)
{
	static char zeros[1 << 20];
	PyThreadState *state = PyEval_SaveThread();
	int file = open("/dev/zero", O_RDONLY);
	ssize_t size = read(file, zeros, sizeof(zeros));
	close(file);
	PyEval_RestoreThread(state);
	return PyLong_FromSsize_t(size);
}

static double cpu_seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static __attribute__((noinline)) void spin_while_damaged(double seconds)
{
	double end = cpu_seconds() + seconds;
	while (cpu_seconds() < end)
		continue;
}

static void allocate(void)
{
	static void *volatile block;
	block = malloc(2 << 20);
	free(block);
}

/* overwrite(address, word, seconds) puts the old word back before the interpreter can see it.
 * With WHILE_DAMAGED=allocates or allocates-without-gil, it allocates 2 MiB meanwhile. */
static PyObject *overwrite(PyObject *module, PyObject *arguments)
{
	unsigned long address, word;
	double seconds;
	if (!PyArg_ParseTuple(arguments, "kkd", &address, &word, &seconds))
		return NULL;
	volatile unsigned long *target = (unsigned long *)address;
	unsigned long before = *target;
	const char *way = getenv("WHILE_DAMAGED");
	PyThreadState *state = way && strstr(way, "without-gil") ? PyEval_SaveThread() : NULL;
	*target = word;
	if (way)
		allocate();
	spin_while_damaged(seconds);
	*target = before;
	if (state)
		PyEval_RestoreThread(state);
	Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
	{ "call_back", call_back, METH_O, NULL },
	{ "read_zeros", read_zeros, METH_NOARGS, NULL },
	{ "overwrite", overwrite, METH_VARARGS, NULL },
	{ NULL, NULL, 0, NULL },
};

static PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
	{ Py_mod_gil, Py_MOD_GIL_NOT_USED },
#endif
	{ 0, NULL },
};

static PyModuleDef definition = { PyModuleDef_HEAD_INIT, .m_name = "extension",
				  .m_methods = methods, .m_slots = slots };

PyMODINIT_FUNC PyInit_extension(void)
{
	return PyModuleDef_Init(&definition);
}
