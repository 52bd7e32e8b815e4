"""The page in a browser, served by the real commands."""

import json
import re
import shutil
import signal
import subprocess
from uuid import UUID

from playwright.sync_api import expect

from tests.ui.pages import BIG, mend_words, url_of, wait_for_end, write_words

MARKUP = "<img/src=x/onerror=document.title='taken'>"
ODD_TOPOLOGY = """
name: odd
spouts:
  lines: {use: eventhub, with: {hub: lines, format: text}}
bolts:
  parse: {use: regex, inputs: [lines], with: {field: message, patterns: {a: "^never (?P<word>.*)"}}}
  make: {use: "bolts:Make", inputs: [lines]}
  by_day: {use: "bolts:Keep", inputs: [{from: make, fields: [day]}]}
  by_id: {use: "bolts:Keep", inputs: [{from: make, fields: [id]}], parallelism: 3}
"""
ODD_BOLTS = """
from datetime import date
from uuid import UUID
from boltkit import Bolt

ODD = [float("nan"), float("inf"), b"\\xff", {1: "a", "1": "b"}]

class Make(Bolt):
    outputs = ["day", "id", "text", "odd"]

    def process(self, tup):
        number, size = map(int, tup.message.split())
        self.emit([date(2026, 3, 1), UUID(int=number), "x" * size + "!", ODD])

class Keep(Bolt):
    outputs = ["n"]

    def process(self, tup):
        if tup.id.int >= 1_000:
            raise ValueError(f"{tup.id.int} is too high")
        self.state["n"], self.state["odd"] = self.state.get("n", 0) + 1, tup.odd
        self.emit([self.state["n"]])
"""
ODD = '[{"$float": "nan"}, {"$float": "inf"}, {"$bytes": "/w=="}, {"$dict": [[1, "a"], ["1", "b"]]}]'


def open_tab(page, name, component=None):
    if component:
        page.locator(f"[data-name={component}]").click()
    page.get_by_role("tab", name=name).click()


def look_up(page, key):
    page.get_by_label("Key").fill(key)
    page.keyboard.press("Enter")
    return page.locator("#found")


def test_a_run_without_state_is_watched_fixed_and_replayed_by_keyboard(project, page):
    write_words(project)
    run = project.start("run . --input lines=- --output count=out.jsonl --ui", stdin=subprocess.PIPE, bufsize=0)
    run.process.stdin.write(b"a\n")
    page.goto(url_of(run))
    expect(page.locator("#running")).to_have_text("Running")
    expect(page.locator("#cost")).to_have_text(re.compile(r"About \$\d+ a month in Azure"))
    open_tab(page, "Tuples", "count")
    page.get_by_label("Plot").select_option("count")
    expect(page.locator("#plot figcaption")).to_contain_text('"a" 1')
    run.process.stdin.write(f"a\nb\n{MARKUP}\n{MARKUP}\n{MARKUP}\n".encode())
    expect(page.locator("#plot figcaption span")).to_have_text(['"a" 2', '"b" 1'])
    expect(page.locator("#findings")).to_contain_text(f"3 dead letters. The last error: ValueError: {MARKUP}")
    run.process.stdin.close()
    wait_for_end(run)
    expect(page.locator("#running")).to_have_text("Stopped")

    page.get_by_role("button", name="Show").press("Enter")
    page.locator(".letter summary").first.press("Enter")
    expect(page.locator("details[open]")).to_contain_text("raise ValueError(tup.message)")
    expect(page.locator("details[open] pre").first).to_contain_text(MARKUP)
    page.get_by_role("button", name="Replay these 3").press("Enter")
    expect(page.locator("#outcome.bad")).to_contain_text("3 failed again")
    expect(page.locator(".letter summary")).to_contain_text(["2 attempts"] * 3)
    expect(page.locator("#dead")).to_have_text("3")

    mend_words(project)
    page.locator(".letter button").first.press("Enter")
    expect(page.locator("#outcome.good")).to_contain_text("1 ran cleanly")
    page.get_by_role("button", name="Replay all 2").press("Enter")
    expect(page.locator("#outcome.good")).to_contain_text("2 ran cleanly, 0 failed again. Any results were added")
    assert [row["count"] for row in project.rows("out.jsonl") if row["word"] == MARKUP] == [1, 2, 3]
    expect(page.locator("#health")).to_have_text("Healthy")
    expect(page.locator(".letter")).to_have_count(0)

    page.get_by_role("tab", name="Dead letters").press("ArrowLeft")
    expect(look_up(page, MARKUP)).to_contain_text('"count": 3')
    open_tab(page, "Tuples")
    newest = page.locator("#tuples tr", has_text="onerror").first.locator("td")
    expect(newest).to_contain_text([json.dumps(MARKUP), "3", str(BIG)])
    assert page.locator("main img").count() == 0
    expect(page).to_have_title("words · boltkit")

    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360")
    run.interrupt(0)
    assert list(project.temp.iterdir()) == []


def test_a_folder_is_shown_as_it_is_through_every_change(project, page):
    project.write("topology.yaml", ODD_TOPOLOGY)
    project.write("bolts.py", ODD_BOLTS)
    lines = [*(f"{at} 0" for at in (*range(1_000, 1_012), *range(400))), "1 70000", "2 20000", "3 900"]
    project.write("in.txt", "\n".join(lines) + "\n")
    run = "run . --state state --input lines=in.txt"
    assert "'parse' emitted 0 on default, 415 on unmatched." in project.run(run, status=1).stderr
    project.append("bolts.py", "def broken(:\n")
    ui = project.start("ui . --state state --json")
    page.goto(ui.until(lambda: ui.rows)[0]["url"])
    project.edit("bolts.py", "def broken(:\n", "")
    expect(page.locator("[data-name=parse] span")).to_contain_text(["415 in · 0 out", "415 on unmatched"])
    expect(page.locator("#findings")).to_contain_text('Hot key: {"$date": "2026-03-01"} is 100%')
    check_values(page)
    check_keys(page)

    open_tab(page, "Tuples")
    expect(page.locator("#tuples td:first-child")).to_have_text([*"012" * 33, "0"])
    expect(page.locator("#sample-note")).to_contain_text("A sample of 100 of 403 tuples")
    project.run("rebalance . by_id=2 --state state")  # the page has kept no lock
    expect(page.locator("#sample-note")).to_contain_text("100 of these came before the last rebalance")
    page.reload()
    expect(page.locator("#tuples td:first-child")).to_have_text([*"01" * 50])
    expect(page.locator("[data-name=by_id]")).to_contain_text(re.compile("2 tasks.*415 in · 403 out.*12 dead letters"))
    open_tab(page, "Activity")
    assert sum(map(int, page.locator("#tasks td:nth-child(14)").all_inner_texts())) == 12

    open_tab(page, "State", "by_day")
    expect(look_up(page, "2026-03-01")).to_contain_text('"n": 403')
    shutil.rmtree(project / "state", ignore_errors=True)  # the page may have the database open
    expect(page.get_by_role("alert")).to_contain_text("The figures below are from")
    expect(page.locator("#found")).not_to_contain_text('"n": 403')
    shutil.rmtree(project / "state", ignore_errors=True)
    project.write("in.txt", "1 0\n2 0\n")
    project.run(run)
    expect(page.locator("#found")).to_contain_text('"n": 2')

    expect(page.locator("#running")).to_have_text("Stopped")  # the state may have been read before the status
    ui.process.send_signal(signal.SIGSTOP)
    expect(page.get_by_role("alert")).to_contain_text(re.compile("does not answer.*The figures below are from"))
    expect(page.locator("#running")).to_have_text("Out of date")
    ui.process.send_signal(signal.SIGCONT)
    expect(page.locator("#running")).to_have_text("Stopped")
    ui.interrupt(0)
    expect(page.get_by_role("alert")).to_contain_text("Is its command still running?")


def check_values(page):
    open_tab(page, "Tuples", "make")
    expect(page.locator("#sample-note")).to_contain_text("Of the latest, 1 is too large to keep")
    expect(page.locator("#tuples tbody td").nth(4)).to_have_text(ODD)
    for at, size in enumerate((900, 20_000)):
        page.locator("#tuples summary").nth(at).press("Enter")
        assert page.locator("#tuples .whole").nth(at).inner_text() == f'"{"x" * size}!"'
    expect(page.get_by_label("Follow")).not_to_be_checked()


def check_keys(page):
    open_tab(page, "State", "by_day")
    found = look_up(page, '{"$date": "2026-03-01"}')
    assert json.loads(found.locator("pre").inner_text()) == {"state": {"n": 403, "odd": json.loads(ODD)}}
    open_tab(page, "State", "by_id")
    for number, spelling in enumerate(("{}", '"{}"', '{{"$uuid": "{}"}}'), 5):
        key = UUID(int=number)
        expect(look_up(page, spelling.format(key))).to_contain_text(f'{{"$uuid": "{key}"}} in by_id/')
    expect(look_up(page, "nobody")).to_have_text("'by_id' has no state for \"nobody\".")
