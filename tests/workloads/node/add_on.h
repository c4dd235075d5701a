/* What the add-ons use of Node-API, whose ABI is stable. So they need no Node.js to be built. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void *napi_env, *napi_value, *napi_callback_info;
typedef napi_value napi_callback(napi_env env, napi_callback_info info);

int napi_get_cb_info(napi_env env, napi_callback_info info, size_t *count, napi_value *arguments,
		     napi_value *receiver, void **data);
int napi_get_value_uint32(napi_env env, napi_value value, uint32_t *result);
int napi_get_value_double(napi_env env, napi_value value, double *result);
int napi_call_function(napi_env env, napi_value receiver, napi_value function, size_t count,
		       const napi_value *arguments, napi_value *result);
int napi_create_function(napi_env env, const char *name, size_t length, napi_callback *callback,
			 void *data, napi_value *result);
int napi_set_named_property(napi_env env, napi_value object, const char *name, napi_value value);

#define NAPI_AUTO_LENGTH SIZE_MAX
#define NAPI_MODULE_INIT() napi_value napi_register_module_v1(napi_env env, napi_value exports)
NAPI_MODULE_INIT();
