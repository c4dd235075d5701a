"""`profd diff` on functions that have one name in several modules."""

import json

from support.made_stream import PERIOD, Code, MadeStream


def compare(profd, tmp_path, before, after):
    for name, counts in ("a", before), ("b", after):
        stream = MadeStream()
        for path, count in counts.items():
            stream.sample(Code(("run",), path), count=count)
        stream.save(tmp_path, name)
    rows = json.loads(profd.run("diff", "--json", "a", "b").stdout)["functions"]
    return {row["module"]: (row["self"]["before"] / PERIOD, row["self"]["after"] / PERIOD)
            for row in rows}


def test_each_module_has_its_row_across_versions(profd, tmp_path):
    assert compare(profd, tmp_path, {"/old/libzip.so.1": 100, "/old/libtar-1.2.so": 900},
                   {"/new/libzip.so.2": 900, "/new/libtar-1.3.so": 100}) == {
        "libzip.so.2": (100, 900), "libtar-1.3.so": (900, 100)}


def test_a_renamed_program_still_matches_beside_a_namesake(profd, tmp_path):
    assert compare(profd, tmp_path, {"/bin/sh": 10, "/bin/app-old": 500},
                   {"/bin/sh": 20, "/bin/app-new": 600}) == {"sh": (10, 20), "app-new": (500, 600)}
