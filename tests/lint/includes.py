"""Fails on an include that points the wrong way. Takes the source files to check."""
import re
import sys
from pathlib import Path

# What the agent has in common with profd.
AGENT_SHARE = ["agent/abi/", "agent/arch/abi.h"]
# The readers of runtimes, which need no library, and which the agent compiles too.
READER_SHARE = ["stacks/arch/machine.h", "stacks/runtimes/managed/frames.h",
                "stacks/runtimes/python/layouts.h", "stacks/runtimes/python/walk.h"]
# What each library may use besides itself.
USES: dict[str, list[str]] = {
    "agent": READER_SHARE,
    "base": [],
    "proto": ["base"],
    "stacks": ["base", *AGENT_SHARE],
    "collectors": ["base", "stacks", *AGENT_SHARE],
    "analysis": ["base", "proto"],
    "daemon": ["base", "proto", "stacks", "collectors", "analysis", *AGENT_SHARE],
}

# The layers of each library, lowest first. A file is in the one with the longest match, and may
# include only from that and from lower ones.
LAYERS = """
agent/include/ agent/arch/abi. agent/abi/ agent/arch/ agent/sampling/ agent/core/
agent/crash/ agent/setup/ agent/wrappers/ agent/python/ agent/preload/ agent/inject/
agent/mono/ agent/coreclr/

base/ base/text/

proto/

stacks/frame. stacks/arch/machine. stacks/unwind/rule. stacks/arch/ stacks/stack. stacks/target/
stacks/unwind/ stacks/runtimes/jit/ stacks/runtimes/managed/ stacks/runtimes/engine/
stacks/runtimes/tasks/ stacks/runtimes/launch. stacks/runtimes/runtime. stacks/runtimes/
stacks/runtimes/table. stacks/runtimes/watch. stacks/symbols/ stacks/

collectors/timeline/ collectors/ collectors/wall/ collectors/events/ collectors/perf/
collectors/bpf/ collectors/ptrace/ collectors/agent/ collectors/inject/ collectors/collector.c

analysis/profile/ analysis/profile/runtime/ analysis/profile/blame/ analysis/profile/builder/
analysis/output/ analysis/report/ analysis/annotation/ analysis/viewer/ analysis/export/
analysis/import/ analysis/top/

daemon/annotate/ daemon/control/ daemon/snapshot/ daemon/crash/ daemon/recording/ daemon/doctor/
daemon/service/ daemon/service/history/ daemon/service/http/ daemon/service/worker/
daemon/service/supervisor/ daemon/cli/
""".split()


def layer_of(path: str) -> str:
    return max((layer for layer in LAYERS if path.startswith(layer)), key=len, default="")


def fault(source: str, header: str) -> str | None:
    library = source.split("/")[0]
    if not header.startswith(library + "/"):
        allowed = any(header.startswith(used) for used in USES[library])
        return None if allowed else f"{library}/ may use only: {', '.join(USES[library])}"
    own, other = layer_of(source), layer_of(header)
    if not own:
        return f"add its folder to LAYERS in {Path(__file__).name}"
    # An architecture's code implements what any layer of the library declares.
    if own.endswith("/arch/") and source.endswith(".c"):
        return None
    if re.match(r"\w+/arch/\w+/", header):
        return "leave out the architecture's name, so that the build chooses it"
    runtime = re.match("stacks/runtimes/[^/]+/", header)
    if runtime and other == "stacks/runtimes/" and not source.startswith(runtime[0]):
        return "reach a runtime only through its row in stacks/runtimes/table.c"
    if other and LAYERS.index(other) > LAYERS.index(own):
        return f"{own} lies below {other}"
    return None


def faults(source: str, text: str) -> list[str]:
    found = []
    for number, line in enumerate(text.splitlines(), 1):
        match = re.match(r'#\s*include "([^"]+/[^"]+)"', line)
        # What the build generates includes nothing of ours.
        if not match or re.search(r"\.(pb-c|loader)\.h$", match[1]):
            continue
        why = fault(source, re.sub("^arch/", "stacks/arch/", match[1]))
        if why:
            found.append(f"{source}:{number}: includes {match[1]}: {why}")
    return found


if __name__ == "__main__":
    sources = [name for name in sys.argv[1:] if name.split("/")[0] in USES]
    lines = [line for name in sources for line in faults(name, Path(name).read_text())]
    sys.exit("\n".join(lines) or None)
