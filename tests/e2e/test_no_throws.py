"""The hint for a recording that asked for throws and has none."""

import re

import pytest

from support.made_stream import Code, MadeStream


@pytest.mark.parametrize("paths, named", [
    (["/lib/libstdc++.so.6.0.30"], ["C++"]), (["/usr/bin/mono-sgen"], ["Mono"]),
    (["/lib/libstdc++.so.6", "/opt/libcoreclr.so"], [".NET"]), (["[python]"], ["Python"]),
    (["/bin/app"], [])])
def test_only_the_runtime_at_hand_is_named(profd, tmp_path, paths, named):
    stream = MadeStream()
    stream.message.packets[0].header.settings.event_groups.append("exception")
    stream.sample(*[Code(("work",), path) for path in paths])
    hint = profd.run("report", "--metric=exceptions", stream.save(tmp_path, "in").name).stderr
    assert "holds no throws" in hint and re.findall(r"C\+\+|Mono|\.NET|Python", hint) == named
