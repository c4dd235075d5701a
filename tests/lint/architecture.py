"""Fails where generic code names a processor's register, instruction or page size. Takes the
source files to check."""
import re
import sys
from pathlib import Path

# The published header must stand alone, so it chooses by the compiler's macros.
EXEMPT = re.compile(r"tests/|\w+/arch/\w+/|agent/include/profd/agent\.h$")

NAMES = {
    "a processor": r"(?i:x86|amd64|i386|aarch64|arm64)|\bEM_(?!NONE)[A-Z0-9]+",
    "a register": r"\b(orig_)?[re]([abcd]x|[sd]i|[bs]p)\b|\b(rip|r(8|9|1[0-5])|x(29|30))\b"
                  r"|\bREG(ISTER)?_(R?[ABCD]X|R?[SD]I|R[BSI]P|[RX]\d+|LR)\b"
                  r"|(?i:\bfs_?base\b)|\b(user_)?pt_regs\b|\buser_regs_struct\b|\buc_mcontext\b",
    "an instruction": r"\bINSTRUCTION_[A-Z]|\b(int3|ud2|endbr64|0xcc)\b|(?i:rdtsc)|__builtin_ia32"
                      r"|intrin\.h|\b(__)?asm(__)? volatile\b|arch/instruction\.h",
    "a page size": r"(?i:page)\w*\b\W*(UINT64_C\()?(4096|0x1000|16384|65536)\b|PAGE_SHIFT",
    "a system call that not every architecture has":
        r"\b(SYS|__NR)_(access|arch_prctl|chmod|creat|dup2|epoll_create|epoll_wait|v?fork|getdents"
        r"|l?stat|mkdir|open|pause|pipe|poll|readlink|rename|rmdir|select|time|unlink)\b",
}


def faults(source: str, text: str) -> list[str]:
    if EXEMPT.match(source):
        return []
    return [f'{source}:{number}: "{match[0]}" names {what}: put it behind a name in '
            f'{"agent" if source.startswith("agent/") else "stacks"}/arch'
            for number, line in enumerate(text.splitlines(), 1)
            for what, pattern in NAMES.items() if (match := re.search(pattern, line))]


if __name__ == "__main__":
    lines = [line for name in sys.argv[1:] for line in faults(name, Path(name).read_text())]
    sys.exit("\n".join(lines) or None)
