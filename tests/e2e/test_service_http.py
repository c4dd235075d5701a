"""The HTTP listener on loopback, with real pprof and Prometheus."""

import base64
import http.client
import json
import re
import socket
import ssl
import subprocess
import urllib.parse

import pytest

from support import ROOT
from support.consumers import assert_parca_takes, assert_pyroscope_takes, labels_of, names_of
from support.host import Host, inner_pid
from support.needs import need_tools
from support.processes import wait_until
from support.prometheus import prometheus_programs
from support.readers import assert_cause_and_cure, pprof_top, pprof_total, read_folded, run_pprof
from support.service import Service

PROFILE = "/debug/pprof/profile"


@pytest.fixture
def host(host_apart):
    return host_apart


def token_of(service):
    return (service.state / "token").read_text()


def address_of(service):
    return urllib.parse.urlsplit(service.status().http_address).netloc


def fetch(address, path, authorization=None, method="GET", tls=None):
    connection = (http.client.HTTPSConnection(address, context=tls) if tls
                  else http.client.HTTPConnection(address))
    connection.request(method, path, headers={"Authorization": authorization or ""})
    with connection.getresponse() as response:
        return response.status, response.read()


def get(service, path, **options):
    return fetch(address_of(service), path, f"Bearer {token_of(service)}", **options)


def scrape(service, parameters):
    status, body = get(service, f"{PROFILE}?{parameters}")
    assert status == 200, body
    path = service.host.folder / "scraped.pb.gz"
    path.write_bytes(body)
    return path


def test_it_is_off_by_default_and_always_needs_the_token(host):
    service = Service(host)
    assert not service.status().http_address
    service.configure(listen=0)
    service.reload("serving http://127.0.0.1:")
    assert (service.state / "token").stat().st_mode & 0o777 == 0o600
    address, token = address_of(service), token_of(service)

    def basic(text):
        return "Basic " + base64.b64encode(text.encode()).decode()

    for wrong in [None, "Bearer", f"Bearer {token[:-1]}", f"Bearer {token}0", token, "Basic !",
                  basic(f"{token}:"), basic(token)]:
        for path in "/metrics", f"{PROFILE}?seconds=1", "/":
            assert fetch(address, path, wrong)[0] == 401
    for right in f"bearer {token}", basic(f"anyone:{token}"), basic(f":{token}"):
        assert fetch(address, "/metrics", right)[0] == 200

    (service.state / "token").write_text("another-token\r\n")
    service.reload("serving")
    assert fetch(address, "/metrics", f"Bearer {token}")[0] == 401
    assert fetch(address, "/metrics", "Bearer another-token")[0] == 200


def test_an_empty_filter_is_refused(host_apart):
    service = Service(host_apart, listen=0)
    for empty in "unit=", "pid=", "unit", "pid=,", "unit=%20":
        status, text = get(service, f"{PROFILE}?seconds=0.1&{empty}")[:2]
        assert status == 400 and b"is empty" in text, empty


def test_bad_requests_are_told_why(host):
    service = Service(host, listen=0)
    for path, status, cause in [
            (f"{PROFILE}?seconds=soon", 400, "seconds"), (f"{PROFILE}?seconds=601", 400, "600"),
            (f"{PROFILE}?mode=none", 400, "mode"), (f"{PROFILE}?units=a", 400, "no parameter"),
            (f"{PROFILE}?pid=4000000", 404, "no process"), ("/debug/pprof/heap", 404, "no such")]:
        answer = get(service, path)
        assert answer[0] == status and cause in answer[1].decode(), path
    assert get(service, "/metrics", method="DELETE")[0] == 405

    name, port = address_of(service).split(":")
    for number in range(200):
        idle = host.enter_context(socket.create_connection((name, int(port))))
        idle.sendall(b"GET /metr\xff\x00"[:number % 12])
    assert get(service, "/metrics")[0] == 200


def test_pprof_merges_two_hosts(host, workload):
    """One answers from its history, and the other records for the scrape."""
    with Host(is_apart=True) as second:
        services = [Service(host, listen=0, continuous="yes"), Service(second, listen=0)]
        host.root.start(workload("spin.c"), 600)
        second.root.start(workload("many_stacks.c"))
        urls = [f"http://x:{token_of(each)}@{address_of(each)}{PROFILE}?seconds=1"
                for each in services]
        need_tools("go")
        merged = host.folder / "merged.pb.gz"
        subprocess.run(["go", "tool", "pprof", "-proto", "-output", merged, *urls], check=True,
                       env={"PATH": "/usr/bin:/bin", "HOME": str(host.folder)})
        assert [len(each.ask(list={}).recordings) for each in services] == [1, 0]
    top = pprof_top(merged, "-sample_index=0")
    assert top["work"][1] > 0 and top["branch"][1] > 0
    assert socket.gethostname() in run_pprof(merged, "-tags")


def test_filters(host, workload):
    service = Service(host, listen=0, continuous="yes", frequency=199)
    spinner = host.root.start(workload("spin.c"), 600)
    host.root.start(workload("many_stacks.c"))
    sleeper = host.root.start(workload("shares.c"), "split", 1)
    sleeper.wait_for("ready")
    busy = pprof_top(scrape(service, f"seconds=0.3&pid={inner_pid(spinner)}"), "-sample_index=0")
    assert "work" in busy and "branch" not in busy
    waiting = pprof_top(scrape(service, f"seconds=0.3&mode=wall&pid={inner_pid(sleeper)}"),
                        "-sample_index=0")
    assert "main" in waiting and "work" not in waiting
    assert pprof_total(scrape(service, "seconds=0.1&unit=absent")) == 0


def test_a_large_profile_is_thinned_and_keeps_its_total(host, workload):
    service = Service(host, listen=0, continuous="yes", frequency=15000)
    for _ in range(2):
        host.root.start(workload("many_stacks.c"))

    def scrape_enough(length):
        data = scrape(service, f"seconds={length}").read_bytes()
        assert_parca_takes(data)
        profile = assert_pyroscope_takes(data)
        count = sum(sample.values[0] for sample in profile.samples)
        # Where the rate was lowered, one stack has several counts.
        is_thinned = any("drawn by lot" in profile.strings[text] for text in profile.comments)
        assert len(profile.samples) <= 16_000
        return (profile, count) if is_thinned else scrape_enough(
            length * 22_000 / len(profile.samples))

    profile, count = scrape_enough(1)
    assert len(profile.samples) > 1000 and count > 16_000
    assert {number for sample in profile.samples for number in sample.locations} == {
        location.id for location in profile.locations}
    start, end = profile.start_unix_time, profile.start_unix_time + profile.duration
    unthinned = host.root.profd.run("query", "--since", f"@{start / 1e9}", "--until",
                                    f"@{end / 1e9}", "-f", "folded", "-o", "-")
    assert sum(read_folded(unthinned.stdout).values()) == pytest.approx(count, abs=3)


def test_a_scrape_has_no_label_that_is_new_with_each_thread(host, workload):
    service = Service(host, listen=0)
    pool = host.root.start(workload("named_threads.c"), "worker-%d", 50)
    pool.wait_for("ready")
    parameters = f"seconds=0.2&mode=wall&pid={inner_pid(pool)}"

    def threads(more):
        profile = assert_pyroscope_takes(scrape(service, parameters + more).read_bytes())
        sets = [labels_of(profile, sample) for sample in profile.samples]
        return {(each["thread"], "pid" in each, each.get("tid")) for each in sets}

    assert threads("") == {("named_threads", False, None), ("worker-*", False, None)}
    assert len({tid for _, has_pid, tid in threads("&labels=all") if has_pid}) == 51


def test_a_scrape_has_the_chosen_frames(host, workload):
    service = Service(host, listen=0)
    pool = host.root.start(workload("named_threads.c"), "worker-%d", 1)
    pool.wait_for("ready")
    path = scrape(service, f"seconds=0.2&mode=wall&pid={inner_pid(pool)}&frames=managed")
    assert pprof_top(path, "-sample_index=0").keys() == {"[no managed frames]"}


def test_a_label_with_too_many_values_is_left_out_of_a_scrape(host, workload):
    service = Service(host, listen=0)
    pool = host.root.start(workload("named_threads.c"), "job%x", 600)
    pool.wait_for("ready")
    profile = assert_pyroscope_takes(
        scrape(service, f"seconds=0.5&mode=wall&pid={inner_pid(pool)}").read_bytes())

    for sample in profile.samples:
        labels = labels_of(profile, sample)
        assert labels["process"] == "named_threads" and "thread" not in labels
    assert any("label thread is left out" in profile.strings[text] for text in profile.comments)


def test_a_scrape_keeps_both_ends_of_a_deep_stack(host, workload):
    service = Service(host, listen=0)
    spinner = host.root.start(workload("spin.c"), 600, 1005)
    spinner.wait_for_cpu(0.1)
    data = scrape(service, f"seconds=0.3&mode=wall&pid={inner_pid(spinner)}").read_bytes()
    profile = assert_pyroscope_takes(data)

    stacks = [names_of(profile, sample) for sample in assert_parca_takes(data).samples]
    assert any({"main", "[frames left out]", "work"} <= set(stack) for stack in stacks)
    assert all(len(sample.locations) > 900 for sample in profile.samples)


def test_prometheus_scrapes_the_metrics(host, processes, workload):
    programs = prometheus_programs()
    service = Service(host, listen=0, continuous="yes")
    host.root.start(workload("spin.c"), 600)
    subprocess.run([programs / "promtool", "check", "metrics"], input=get(service, "/metrics")[1],
                   check=True)
    (processes.folder / "prometheus.yml").write_text(
        (ROOT / "docs/examples/prometheus.yml").read_text().replace("30s", "200ms")
        .replace("localhost:7070", address_of(service))
        .replace("/etc/prometheus/profd-token", str(service.state / "token")))
    server = processes.start(programs / "prometheus", "--config.file=prometheus.yml",
                             "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
    server.wait_for("Server is ready")
    server.wait_for('msg="Listening on"')
    [address] = re.findall(r'msg="Listening on" address=(\S+)', server.stderr)

    def value_of(query):
        answer = json.loads(fetch(address, f"/api/v1/query?query={query}")[1])["data"]["result"]
        return float(answer[0]["value"][1]) if answer else 0

    scraped = wait_until(lambda: value_of("profd_samples_total"), "Prometheus has the metrics")
    assert scraped <= service.status().tally.samples
    assert value_of("up") == value_of("profd_history_growing") == 1


def test_tls(host):
    need_tools("openssl")
    certificate, key = host.folder / "certificate.pem", host.folder / "key.pem"
    host.root.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                  "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1",
                  "-out", certificate, "-keyout", key)
    service = Service(host, listen=0, tls_certificate=certificate, tls_key=key)
    trust = ssl.create_default_context(cafile=certificate)
    assert get(service, "/metrics", tls=trust)[0] == 200
    with pytest.raises((http.client.HTTPException, ConnectionError)):
        get(service, "/metrics")

    key.write_text("no key")
    service.reload("cannot be used")
    assert get(service, "/metrics", tls=trust)[0] == 200
    assert_cause_and_cure(host.root.profd.run(
        "daemon", "--config", service.config, "--socket", host.folder / "other",
        "--state-dir", host.folder / "other-state", status=1), "cannot be used")

    for file in certificate, key:
        file.write_text("")
    service.reload("is empty")
    assert get(service, "/metrics", tls=trust)[0] == 200


def test_a_reload_that_cannot_serve_says_so(host):
    service = Service(host)
    service.configure(listen=0, tls_certificate=service.config, tls_key=service.config)
    service.reload("cannot be used")


def test_a_reload_keeps_the_port_for_an_overlapping_address(host):
    service = Service(host, listen=0)
    address = address_of(service)
    service.configure(listen=address)
    service.reload(f"serving http://{address}")
    assert get(service, "/metrics")[0] == 200
    assert_cause_and_cure(host.root.profd.run(
        "daemon", "--config", service.config, "--socket", host.folder / "other",
        "--state-dir", host.folder / "other-state", status=1), "already in use")


def test_a_slice_is_scraped_by_a_recording_of_its_own(host):
    service = Service(host, listen=0, continuous="yes")
    asker = http.client.HTTPConnection(address_of(service))
    host.callback(asker.close)
    asker.request("GET", f"{PROFILE}?seconds=600&unit=absent.slice",
                  headers={"Authorization": f"Bearer {token_of(service)}"})
    wait_until(lambda: "a scrape" in [each.target for each in service.ask(list={}).recordings],
               "the scrape has a recording")


def test_a_wall_history_serves_only_wall_scrapes(host, workload):
    target = host.root.start_ready(host.install(workload("sleepers.c")), 1)
    service = Service(host, listen=0, continuous="yes", mode="wall", frequency=49)
    parameters = f"seconds=1&pid={inner_pid(target)}"
    assert "sleeper" in pprof_top(scrape(service, f"{parameters}&mode=wall"), "-sample_index=0")
    assert {"busy", "sleeper"} & set(
        pprof_top(scrape(service, parameters), "-sample_index=0")) == {"busy"}
