// An add-on that runs a script in an isolate of its own, on the caller's thread.
// usage: run(source, file, isKept)
#include <node.h>

#include <string>

namespace
{

v8::Local<v8::String> text(v8::Isolate *isolate, const std::string &bytes)
{
	return v8::String::NewFromUtf8(isolate, bytes.c_str()).ToLocalChecked();
}

void evaluate(v8::Isolate *isolate, const std::string &source, const std::string &file)
{
	v8::Locker locker(isolate);
	v8::Isolate::Scope entered(isolate);
	v8::HandleScope handles(isolate);
	v8::Local<v8::Context> context = v8::Context::New(isolate);
	v8::Context::Scope in_context(context);
#if NODE_MAJOR_VERSION >= 22
	v8::ScriptOrigin origin(text(isolate, file));
#else
	v8::ScriptOrigin origin(isolate, text(isolate, file));
#endif
	v8::Script::Compile(context, text(isolate, source), &origin)
		.ToLocalChecked()
		->Run(context)
		.ToLocalChecked();
}

void run(const v8::FunctionCallbackInfo<v8::Value> &call)
{
	static node::ArrayBufferAllocator *allocator = node::CreateArrayBufferAllocator();
	v8::Isolate *caller = call.GetIsolate();
	node::MultiIsolatePlatform *platform = node::GetMultiIsolatePlatform(
		node::GetCurrentEnvironment(caller->GetCurrentContext()));
	v8::Isolate *isolate = v8::Isolate::Allocate();
	platform->RegisterIsolate(isolate, node::GetCurrentEventLoop(caller));
	v8::Isolate::CreateParams parameters;
	parameters.array_buffer_allocator = allocator;
	v8::Isolate::Initialize(isolate, parameters);
	evaluate(isolate, *v8::String::Utf8Value(caller, call[0]),
		 *v8::String::Utf8Value(caller, call[1]));
	if (call[2]->IsTrue())
		return;
#if NODE_MAJOR_VERSION >= 24
	platform->DisposeIsolate(isolate);
#else
	platform->UnregisterIsolate(isolate);
	isolate->Dispose();
#endif
}

void start(v8::Local<v8::Object> exports)
{
	NODE_SET_METHOD(exports, "run", run);
}

} // namespace

NODE_MODULE(isolates, start)
