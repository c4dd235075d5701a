"""What tests and benchmarks need to give a program the agent."""

import re
from pathlib import Path

from support import BUILD, ROOT

LIBRARIES = BUILD / "agent"
PRELOAD = LIBRARIES / "libprofd-preload.so"
INJECTED = LIBRARIES / "libprofd-inject.so"
# For build_workload().
AGENT_FLAGS = [f"-I{ROOT / 'agent' / 'include'}", f"-L{LIBRARIES}", "-lprofd-agent",
               f"-Wl,-rpath,{LIBRARIES}"]
MAPPING = re.compile(r"^\S+-\S+(?: \S+){4} *(.*)\n(?:.*\n)*?Rss: +(\d+) kB", re.MULTILINE)


def resident_kibibytes(pid: int) -> int:
    """The agent's library and shared memory, and all anonymous mappings, whoever made them."""
    mappings = MAPPING.findall(Path(f"/proc/{pid}/smaps").read_text())
    return sum(int(resident) for name, resident in mappings if "profd-agent" in name or not name)
