"""A report as Chromium shows it."""

import html
import json
import os
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from benchmark.synthetic import Truth, write_study
from respmeter.report.publish import publish_study
from respmeter.results.reader import read_study

WIDTHS = (1400, 360)
NAME = '=1+1 <img src="/asked"> <script>document.title = "ran"</script> &amp; $a_$ \'q\' ' + "unbroken" * 12
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync --no-proxy-server"

# A frame gives the report a viewport of any width, which a headless window does not, and lets this page measure it.
FRAMES = """<!doctype html><link rel="icon" href="data:,">%s<pre></pre><script>
onload = () => document.querySelector("pre").textContent = JSON.stringify(Array.from(frames, frame => ({
    viewport: frame.innerWidth,
    overflow: frame.document.documentElement.scrollWidth - frame.document.documentElement.clientWidth,
    images: Array.from(frame.document.images, image => image.complete && image.naturalWidth > 0),
    requests: frame.performance.getEntriesByType("resource").map(entry => entry.name),
    scripts: frame.document.scripts.length,
    title: frame.document.title,
    headings: Array.from(frame.document.querySelectorAll("h1, h3"), heading => heading.innerText),
    cells: Array.from(frame.document.querySelectorAll("td"), cell => cell.innerText),
})))
</script>"""


@pytest.fixture
def site(tmp_path):
    """Over HTTP, since a browser from a snap has a /tmp of its own."""
    asked = set()

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.add(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def shown_by_chromium(address, profile):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert browser, "Chromium is not installed; install it with: sudo apt-get install chromium"
    argv = [browser, *FLAGS.split(), "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    argv += ["--no-sandbox"] if os.geteuid() == 0 else []  # as root it does not start otherwise
    argv += [f"--user-data-dir={profile}", "--dump-dom", address]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=120, check=False)
    found = re.search("<pre>(.+?)</pre>", done.stdout)
    assert found, done.stderr
    return json.loads(html.unescape(found[1]))


def test_a_report_fits_wide_and_narrow_stands_alone_and_keeps_names_as_text(plan_of, tmp_path, site):
    name = json.dumps(NAME)
    text = f"title = {name}\ndescription = {name}\nrepeats = 2\nsetups = ['plain', 'stunnel-hitch']\n"
    text += f"[servers.{name}]\n[servers.other]\n[workloads.{name}]\nbench = ''"

    def truth(run):
        return Truth(1000 + run.number, warnings=["few_samples"], failure=NAME if run.number == 1 else None)

    write_study(tmp_path / "result", plan_of(text), [NAME], truth)
    publish_study(read_study(tmp_path / "result"))
    frames = "".join(f'<iframe src="result/report.html" width="{width}" height="900"></iframe>' for width in WIDTHS)
    (tmp_path / "frames.html").write_text(FRAMES % frames)

    address, asked = site
    views = shown_by_chromium(f"{address}/frames.html", tmp_path / "profile")
    assert [(view["viewport"], view["overflow"]) for view in views] == [(width, 0) for width in WIDTHS]
    assert asked == {"/frames.html", "/result/report.html"}
    for view in views:
        assert view["images"] == [True] * len(list(tmp_path.glob("result/plots/*.svg"))) != []
        assert (view["requests"], view["scripts"], view["title"]) == ([], 0, NAME)
        assert {NAME, '=1+1 <img src="/asked">…: =1+1 <img src="/asked">…'} <= set(view["headings"])
        assert any(NAME in cell for cell in view["cells"])
