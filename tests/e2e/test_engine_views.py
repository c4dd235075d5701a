"""How the readers show the frames of Java and JavaScript, on made streams."""

import json
import re

import pytest

from support.exports import parse_pprof
from support.made_stream import Code, MadeStream, java, javascript, jit, kernel, marker
from support.readers import read_folded

ROOT = Code(("start_thread",), "/lib/libc.so.6", 0)
CALL_STUB = java("call_stub", traits=["stub"], file="")
MAIN = java("shop.Main.main", traits=["bytecode"])
CURE = "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"


def jvm(function):
    return Code((function,), "/jdk/lib/server/libjvm.so", 0, runtime="java")


def native(function, path="/lib/libc.so.6"):
    return Code((function,), path, 0)


def folded(profd, path, *options):
    return read_folded(profd.run("export", path, "-f", "folded", *options).stdout)


START = [ROOT, jvm("JavaCalls::call"), CALL_STUB, MAIN]


@pytest.fixture
def shop(tmp_path):
    stream = MadeStream()
    stream.sample(*START, java("shop.Cart.sum", "shop.Item.price", traits=["compiled", "guess"]),
                  count=30)
    stream.sample(*START, java("shop.Cart.sum", traits=["compiled"]),
                  java("arraycopy", traits=["stub"], file=""), count=10)
    stream.sample(*START, java("shop.Cart.sum", traits=["bytecode"]), count=15)
    stream.sample(*START, native("write"), count=4)
    stream.sample(*START, marker("[Java frames missing]", "[java]"), count=1)
    stream.sample(ROOT, jvm("loop"), marker("[compilation]", "[java]"), jvm("Compile"), count=25)
    stream.sample(ROOT, jvm("evaluate"), marker("[VM operation]", "[java]"), jvm("doit"),
                  marker("[garbage collection]", "[java]"), native("memset"), count=10)
    stream.sample(ROOT, jvm("evaluate"), marker("[VM operation]", "[java]"), jvm("dump"), count=3)
    stream.sample(ROOT, jvm("WatcherThread::run"), count=2)
    return stream.save(tmp_path)


def test_stubs_are_the_runtimes_own_and_markers_stay(profd, shop):
    assert folded(profd, shop) == {
        "start_thread;shop.Main.main;shop.Cart.sum;shop.Item.price": 30,
        "start_thread;shop.Main.main;shop.Cart.sum": 25, "start_thread;shop.Main.main;write": 4,
        "start_thread;shop.Main.main;[Java frames missing]": 1, "start_thread;[compilation]": 25,
        "start_thread;[VM operation];[garbage collection];memset": 10,
        "start_thread;[VM operation]": 3, "start_thread;WatcherThread::run": 2}
    assert folded(profd, shop, "--frames", "managed")["shop.Main.main;shop.Cart.sum"] == 25
    assert folded(profd, shop, "--frames", "native")[
        "start_thread;JavaCalls::call;call_stub;arraycopy"] == 10


def test_the_report_has_the_runtimes_own_time_and_one_row_for_all_tiers(profd, shop):
    report = profd.report(shop)
    assert report["runtime_shares"] == {"garbage_collection": 0.1, "compilation": 0.25,
                                        "vm_operation": 0.03, "bytecode": 0.15}
    assert re.findall(r"^(\w+) +(\S+) of the CPU time", profd.run("report", shop).stdout, re.M) == [
        ("GC", "10.00%"), ("Compiler", "25.00%"), ("VM", "3.00%"), ("Bytecode", "15.00%")]
    assert [(row["name"], row["kind"], row["inlined"], row["total_samples"])
            for row in report["functions"] if row["name"].startswith("shop.")] == [
        ("shop.Item.price", "jit", True, 30), ("shop.Cart.sum", "jit", False, 55),
        ("shop.Main.main", "interpreted", False, 60)]


def test_every_reader_says_what_is_a_guess(profd, shop, tmp_path):
    profd.run("export", shop, "--pid", 10, "-o", "part.profd")
    report = profd.report(tmp_path / "part.profd")
    assert report["guessed_share"] == 0.3
    assert {row["name"]: row["guessed_share"] for row in report["functions"]
            if "guessed_share" in row} == {"shop.Item.price": 0.3}
    pprof = parse_pprof(profd.run("export", shop, "-f", "pprof").stdout_bytes)
    for text in (profd.run("report", shop).stdout, profd.run("diff", shop, shop).stdout,
                 profd.run("export", shop, "-f", "folded").stderr, str(pprof).replace("\\'", "'")):
        assert "30.00% of the self time" in text and "JVM's best guess" in text and CURE in text


def test_the_page_has_the_guess_the_tiers_and_the_files(page, show, shop):
    show(shop)
    assert "30.00% of the self time" in page.text("#warnings") and CURE in page.text("#warnings")
    assert page.text("#legend") == "nativeJITinterpretedruntime"
    page.go({"search": "Item.java"})
    assert [row[-1] for row in page.rows()] == ["Item.java"]


def test_a_guess_in_javascript_gets_no_flag_of_javas(profd, tmp_path):
    stream = MadeStream()
    stream.sample(javascript("f", "g", traits=["compiled", "guess"]))
    text = profd.run("report", stream.save(tmp_path)).stdout
    assert "100.00% of the self time" in text and "Java" not in text


@pytest.mark.parametrize("frames, module, function", [
    ([*START, java("shop.Cart.lock", "java.util.concurrent.locks.LockSupport.park"),
      java("jdk.internal.misc.Unsafe.park"), CALL_STUB, jvm("Parker::park")],
     "Cart.java", "shop.Cart.lock"),
    ([*START, java("shop.Main$$Lambda.run", file=""), java("java.lang.Thread.sleep"),
      native("sleep", "/jdk/lib/libjava.so")], "Main.java", "shop.Main.main"),
    ([*START, java("a.b", file="")], "[java]", "a.b"),
    ([ROOT, java("java.lang.Thread.run"), java("java.lang.Object.wait"), jvm("wait")],
     "Object.java", "java.lang.Object.wait"),
    ([javascript("load", file="/app/db/index.js"),
      javascript("query", file="/app/node_modules/pg/lib/client.js"),
      javascript("readSync", file="node:fs")], "db/index.js", "load"),
    ([javascript("query", file="/app/node_modules/a/node_modules/pg/lib/client.js"),
      native("run", "/app/node_modules/pg/build/Release/pg.node"),
      javascript("readSync", file="node:internal/fs/utils")], "pg/lib/client.js", "query"),
    ([javascript("readSync", file="node:internal/fs/utils")], "node:internal/fs/utils", "readSync"),
], ids=["inlined", "lambda", "no file", "class library", "script", "package", "node"])
def test_a_wait_is_the_users_before_a_librarys(profd, tmp_path, frames, module, function):
    stream = MadeStream("wall")
    stream.sample(*frames, native("futex_wait"), kernel("schedule"), state="sleeping")
    [wait] = profd.report(stream.save(tmp_path))["waits"]
    assert (wait["module"], wait["function"]) == (module, function)


def test_methods_from_a_perf_map_are_managed_and_compare_with_those_that_were_read(profd, tmp_path):
    before, after = MadeStream(), MadeStream()
    before.sample(ROOT, jvm("JavaCalls::call"), jit("shop.Cart.sum"), count=200)
    after.sample(ROOT, jvm("JavaCalls::call"), java("shop.Cart.sum"), count=400)
    old, new = before.save(tmp_path, "old.profd"), after.save(tmp_path, "new.profd")
    assert folded(profd, old) == {"start_thread;JavaCalls::call;shop.Cart.sum": 200}
    assert folded(profd, old, "--frames", "managed") == {"shop.Cart.sum": 200}
    rows = json.loads(profd.run("diff", "--json", old, new, status=None).stdout)["functions"]
    assert [row["name"] for row in rows].count("shop.Cart.sum") == 1
