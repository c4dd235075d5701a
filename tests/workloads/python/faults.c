/* A Python extension module with bugs. ctypes can call it too. */
#include <Python.h>

void write_null(void);
PyMODINIT_FUNC PyInit_faults(void);

static int *volatile nowhere;

__attribute__((noinline)) void write_null(void)
{
	*nowhere = 1;
}

static __attribute__((noinline)) int read_null(void)
{
	return *nowhere;
}

static __attribute__((noinline)) int descend(volatile int *above)
{
	volatile int here = *above + 1;
	return nowhere ? 0 : descend(&here) + here;
}

static PyObject *write_if(PyObject *module, PyObject *condition)
{
	if (condition == Py_True)
		write_null();
	Py_RETURN_NONE;
}

static PyObject *read_without_gil(PyObject *module, PyObject *unused)
{
	PyThreadState *state = PyEval_SaveThread();
	int value = read_null();
	PyEval_RestoreThread(state);
	return PyLong_FromLong(value);
}

static PyObject *overflow(PyObject *module, PyObject *unused)
{
	return PyLong_FromLong(descend(&(int){ 0 }));
}

/* Overwrites the start of an object first. */
static PyObject *scribble(PyObject *module, PyObject *object)
{
	memset(object, 0x5a, 128);
	write_null();
	Py_RETURN_NONE;
}

/* First makes the word at an offset in a structure point to that structure. */
static PyObject *link_to_itself(PyObject *module, PyObject *arguments)
{
	unsigned long address, offset;
	if (!PyArg_ParseTuple(arguments, "kk", &address, &offset))
		return NULL;
	*(volatile unsigned long *)(address + offset) = address;
	write_null();
	Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
	{ "write_if", write_if, METH_O, NULL },
	{ "read_without_gil", read_without_gil, METH_NOARGS, NULL },
	{ "overflow", overflow, METH_NOARGS, NULL },
	{ "scribble", scribble, METH_O, NULL },
	{ "link_to_itself", link_to_itself, METH_VARARGS, NULL },
	{ NULL, NULL, 0, NULL },
};

static PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
	{ Py_mod_gil, Py_MOD_GIL_NOT_USED },
#endif
	{ 0, NULL },
};

static PyModuleDef definition = { PyModuleDef_HEAD_INIT, .m_name = "faults", .m_methods = methods,
				  .m_slots = slots };

PyMODINIT_FUNC PyInit_faults(void)
{
	return PyModuleDef_Init(&definition);
}
