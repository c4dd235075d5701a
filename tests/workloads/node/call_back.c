/* An add-on whose call_back(function) computes for a moment, then calls the function. */
#include "tests/workloads/node/add_on.h"

static napi_value call_back(napi_env env, napi_callback_info info)
{
	size_t count = 1;
	napi_value function, receiver, result = NULL;
	napi_get_cb_info(env, info, &count, &function, &receiver, NULL);
	for (volatile int i = 0; i < 100; i++)
		;
	napi_call_function(env, receiver, function, 0, NULL, &result);
	return result;
}

NAPI_MODULE_INIT()
{
	napi_value function;
	napi_create_function(env, "call_back", NAPI_AUTO_LENGTH, call_back, NULL, &function);
	napi_set_named_property(env, exports, "call_back", function);
	return exports;
}
