"""Java's stacks are whole and skip no frame, wherever in the JVM's code a sample falls."""

from itertools import accumulate

import pytest

from support.java import (MISSING, describe_java, is_complete, java_functions, java_places,
                          line_of, under_java)

pytestmark = pytest.mark.collectors("bpf")
PLACES = ["calls", "locks", "virtual", "interface", "adapters", "copies", "crypto", "math",
          "native", "reentry", "handles", "throws", "nulls", "barriers"]
# These call the JDK's methods only by way of their own.
ONLY_CALL_THEIR_OWN = {"run", "run_calls", "run_virtual", "run_interface", "run_adapters",
                       "run_copies", "run_crypto", "run_math", "run_native"}
FLAGS = ["-Xmx64m", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Places*::*",
         "-XX:CompileCommand=exclude,Places::run_adapters_slow",
         "-Dsun.reflect.inflationThreshold=2147483647", "-Djdk.reflect.useNativeAccessorOnly=true"]
# While the JVM looks for code to free, a copy of a stack gives no name to code that is new.
WARM = "-DwarmUps=300"
IN_HEAP = "[Java frames in the heap]"


def sample(sampler, jvm, name, milliseconds, flags=()):
    """The samples between the workload's pauses, and its output."""
    process = sampler.processes.start(*jvm.command(name, milliseconds, flags=flags))
    process.wait_for("ready")
    recording = sampler.attach(process.pid)
    process.send()
    process.wait_for("done")
    samples = recording.stop().samples
    process.send()
    process.wait()
    return samples, process.stdout


def is_right(sample):
    """Whether the workload's methods are those that the name of the innermost one tells."""
    functions = java_functions(sample)
    own = [name.split(".")[-1] for name in functions if name.startswith("Places")]
    if own == ["main"]:
        return True
    chain = list(accumulate(own[-1].split("_"), lambda caller, part: f"{caller}_{part}"))
    # Between main and run_x lies only run; below them, the JVM may load a class.
    last = max(i for i, name in enumerate(functions) if name.startswith("Places"))
    calls_another = any(not name.startswith("java.lang.ClassLoader")
                        for name in functions[last + 1:last + 2])
    return (own == ["main", *chain] and functions[1] == "Places.run"
            and not (calls_another and own[-1] in ONLY_CALL_THEIR_OWN))


def check_places(sampler, jvm, *flags, milliseconds=1000):
    samples, _ = sample(sampler, jvm, "Places", milliseconds, [*FLAGS, *flags])
    main = next(each.thread.tid for each in samples if "Places.main" in each.functions)
    samples = [each for each in samples if each.thread.tid == main]
    broken = [each for each in samples if not is_complete(each)]
    assert len(broken) <= len(samples) / 100, describe_java(broken, 10)
    wrong = [each for each in samples if is_complete(each)
             and not (java_functions(each)[:1] == ["Places.main"] and is_right(each))]
    assert not wrong, describe_java(wrong, 10)
    functions = {name for each in samples for name in each.functions}
    assert {f"Places.run_{place}" for place in PLACES} <= functions
    return functions


def test_compiled_code_and_stubs(sampler, jvm):
    functions = check_places(sampler, jvm, WARM)

    assert {"vtable chunks", "I2C/C2I adapters"} <= functions
    assert any(name.startswith("StubRoutines") for name in functions)


def test_the_interpreter_as_it_builds_and_removes_frames(sampler, jvm):
    assert "Places.run_calls_a_b" in check_places(sampler, jvm, "-Xint", milliseconds=500)


@pytest.mark.jvms(in_ci=[25], only=[11, 17, 21, 25])
def test_the_barriers_of_zgc(sampler, jvm):
    check_places(sampler, jvm, "-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC", WARM)


@pytest.mark.collectors("perf")
@pytest.mark.jvms(in_ci=[8])
def test_the_first_compiler_from_copies_of_the_stack(sampler, jvm):
    check_places(sampler, jvm, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", WARM)


@pytest.mark.full
@pytest.mark.collectors("perf", "ptrace")
@pytest.mark.parametrize("flag", ["-XX:+UseG1GC", "-Xint", "-XX:+PreserveFramePointer"])
def test_without_bpf(sampler, jvm, flag):
    check_places(sampler, jvm, flag, milliseconds=2500)


@pytest.mark.full
@pytest.mark.jvms(only=[17, 25])
@pytest.mark.parametrize("flag", ["-XX:+UseShenandoahGC", "-XX:-UseCompressedOops",
                                  "-XX:TieredStopAtLevel=1", "-XX:+PreserveFramePointer"])
def test_flags_that_change_the_code(sampler, jvm, flag):
    check_places(sampler, jvm, flag)


@pytest.mark.full
@pytest.mark.jvms(only=[25])
def test_compact_object_headers(sampler, jvm):
    check_places(sampler, jvm, "-XX:+UseCompactObjectHeaders")


@pytest.mark.full
@pytest.mark.collectors("bpf", "perf")
def test_a_library_that_calls_back(sampler, jvm, workload):
    library = workload("java/callback.c", "-shared", "-fPIC", name="libcallback.so")
    samples, _ = sample(sampler, jvm, "Callback", 500, [f"-Dlibrary={library}"])

    turn = ["Callback.descend", "Java_Callback_descend", "Callback.back"]
    expected = ["Callback.main", *turn, *turn, "Callback.spin"]
    inside = [each for each in samples if "Callback.descend" in each.functions]
    whole = [each for each in inside if is_complete(each)]
    assert len(whole) >= 0.99 * len(inside)
    chains = [[name for name in each.functions if name in expected] for each in whole]
    assert expected in chains
    assert not [chain for chain in chains if chain != expected[:len(chain)]]


@pytest.mark.jvms(in_ci=[25])
def test_frames_that_are_being_filled_in_have_no_names(sampler, jvm):
    flags = ["-Xbatch", "-XX:-TieredCompilation", "-XX:PerMethodRecompilationCutoff=1",
             "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Traps::outer",
             "-XX:CompileCommand=compileonly,Traps::middle",
             "-XX:CompileCommand=compileonly,Traps::inner"]
    samples, _ = sample(sampler, jvm, "Traps", 300, flags)

    trapped = [each for each in samples if "UncommonTrapBlob" in each.functions]
    wrong = [each for each in trapped if any("decoy" in name for name in java_functions(each))]
    assert not wrong, describe_java(wrong)
    filling = [each for each in trapped
               if each.whole and "Deoptimization::unpack_frames" in each.functions]
    assert len(filling) > 20, describe_java(samples)
    # The JVM fills them in from the outermost one.
    filled = ["Traps.main", "Traps.outer", "Traps.middle", MISSING]
    for each in filling:
        assert all(name in (right, MISSING)
                   for name, right in zip(java_functions(each), filled, strict=True)), each


def test_a_deoptimised_frame_keeps_its_place(sampler, jvm):
    flags = ["-Xbatch", "-XX:+PrintCompilation", "-XX:-TieredCompilation",
             "-XX:CompileCommand=exclude,Invalidated::load",
             "-XX:CompileCommand=exclude,Invalidated::main"]
    samples, output = sample(sampler, jvm, "Invalidated", 200, flags)

    assert any("::assumes" in line and "made not entrant" in line for line in output.splitlines())
    spinning = under_java(samples, "Invalidated.spin")
    assert len(spinning) > sampler.frequency / 20
    expected = [("Invalidated.assumes", line_of("Invalidated", "the outer call")),
                ("Invalidated.inlined", line_of("Invalidated", "the inner call"))]
    for each in spinning:
        assert each.whole, describe_java([each])
        assert [(place.function, place.line) for place in java_places(each)[1:3]] == expected


@pytest.mark.jvms(in_ci=[25], only=[21, 25])
def test_a_virtual_thread_leads_on_to_its_carrier(sampler, jvm):
    samples, _ = sample(sampler, jvm, "Mounted", 300)

    before = under_java(samples, "Mounted.beforeYield", "Mounted.spin")
    after = under_java(samples, "Mounted.afterYield", "Mounted.spin")
    assert before and after
    for each in before + after:
        assert each.whole and "java.lang.VirtualThread.runContinuation" in each.functions
        assert (IN_HEAP in each.functions) != (each.functions.count("Mounted.descend") == 201)
    assert not any(IN_HEAP in each.functions for each in before)
    assert any(each.has_chain(IN_HEAP, "Mounted.descend") for each in after)
