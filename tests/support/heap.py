"""What the tests of allocations share."""

from typing import Any

MIB = 1 << 20
ALLOCATORS = {"JEMALLOC": "libjemalloc.so.2", "TCMALLOC": "libtcmalloc_minimal.so.4",
              "MIMALLOC": "libmimalloc.so.2"}


def mebibytes(section: Any) -> dict[str, int]:
    """The sites of a report's section that have at least one."""
    return {site["function"]: round(site["total"] / MIB) for site in section["sites"]
            if site["total"] >= MIB}
