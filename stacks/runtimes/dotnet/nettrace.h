/* The events of these two providers of .NET's, as an EventPipe session sends them. */
#pragma once

#include "stacks/runtimes/jit/code_format.h"

#define DOTNET_PROVIDER "Microsoft-Windows-DotNETRuntime"
#define DOTNET_RUNDOWN_PROVIDER DOTNET_PROVIDER "Rundown"

code_reader nettrace_read;
