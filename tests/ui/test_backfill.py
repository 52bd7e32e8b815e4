"""The page in a browser, while the real command backfills a folder."""

import re

from playwright.sync_api import expect

from tests.backfill.test_folders import BACKFILL, BOLTS, ON_FILE, TOPOLOGY, lines

HELD_BACK = """\
        while tup.n == 39_000 and not os.path.exists(os.path.join(os.environ["ROWS"], "go")):
            time.sleep(0.05)
        self.emit([tup.shop, tup.n * 100])
"""


def test_a_backfill_is_followed_from_its_reading_to_its_switch(project, page):
    project.write("topology.yaml", TOPOLOGY)
    project.write("bolts.py", f"import time\n{BOLTS}")
    project.write("orders.jsonl", lines(range(40_000)))
    project.env["ROWS"] = str(project.folder)
    project.run(ON_FILE)
    project.edit("bolts.py", "        self.emit([tup.shop, tup.n * 1])\n", HELD_BACK)
    ui = project.start("ui . --state state --json")
    page.goto(ui.until(lambda: ui.rows)[0]["url"])
    expect(page.locator("#running")).to_have_text("Stopped")

    backfill, changes = project.start(BACKFILL), page.locator("#changes")
    expect(changes).to_contain_text(re.compile(r"Backfill of .*totals.*: [\d,]+ of [\d,]+ events \(\d\d?%\)"))
    project.write("go", "")
    expect(changes).to_contain_text("caught up")
    backfill.wait()
    project.run(f"{BACKFILL} --switch")
    expect(changes).to_be_hidden()
