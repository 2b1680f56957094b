"""nbgrader's Formgrader in a class folder, in a real browser."""

from pathlib import Path
from urllib.parse import urljoin

import nbformat
from nbformat.v4 import new_markdown_cell

from tests.browser import needs_browser, served
from tests.classes import START, grade, hand_in, new_class, page_of, text_of
from tests.notebooks import FIRST, blank, cell, solved

SERVER = "jupyterlab", "--allow-root", "--ip=127.0.0.1", "--LabApp.news_url=None"


@needs_browser
def test_generate_autograde_and_a_manual_score(tmp_path, monkeypatch, capsys):
    new_class(tmp_path / "class", monkeypatch)
    (release := Path("release", START, f"{START}.ipynb")).unlink()
    notebook = solved()
    cell(notebook, FIRST).source = "def to_fractions(pixels):\n    return pixels.float() / 256"
    notebook.cells.append(new_markdown_cell("<script>window.wasRun = true</script>"))
    hand_in("ann", notebook)

    with served(tmp_path, *SERVER) as page:
        page.goto(urljoin(page.url, "/formgrader"))
        page.locator("td.assign a").click()
        page.get_by_text("Successfully created").wait_for()
        assert cell(nbformat.read(release, 4), FIRST).source == cell(blank(), FIRST).source

        page.goto(urljoin(page.url, f"/formgrader/manage_submissions/{START}"))
        page.locator("td.autograde a").click()
        page.get_by_text("Successfully autograded").wait_for()
        page.locator("td.score", has_text="2 / 3").wait_for()

        page.reload()  # a dialog covers the table
        page.locator("td.generate-feedback a").click()
        page.get_by_text("Successfully generated feedback").wait_for()
        assert "You solved 2 of 3 cases" in text_of(page_of("ann").read_bytes())

        page.goto(urljoin(page.url, f"/formgrader/gradebook/{START}/{START}"))
        page.locator("td.name a").first.click()
        score = page.locator(f"input#check-{FIRST}")
        page.locator(f"input#check-{FIRST}[placeholder='0']").wait_for()
        page.locator("h3", has_text="Case 1").wait_for()
        assert page.evaluate("window.wasRun") is None
        with page.expect_response(lambda response: response.request.method == "PUT"):
            score.fill("0.5")
            score.blur()
        assert not page_of("ann").exists()

    assert grade(capsys, "--force")["by"]["ann"]["score"] == 2.5
