from tests.browser import lab, needs_browser, run_all, scroll_to
from tests.notebooks import FIRST
from torchclinic.checking.progress import ProgressFolder

INDEX = "data-windowed-list-index"  # a cell's place in its notebook
HELP = [  # a cell's code, the label of the card that it shows, and something on that card
    ("with show_error():\n    torch.ones(6).view(4)\nexplain()", "The error that I read", "[4]"),
    (f"hint({FIRST!r}, 3)", "Hint 3 of 3", "solution("),
    (f"solution({FIRST!r})", "Solution: A line from", "/ 255"),
    (f"starter({FIRST!r})", "Starter: A line from", "astype"),
]


@needs_browser
def test_a_learner_solves_a_case_in_jupyterlab(tmp_path):
    with lab(tmp_path) as page:
        page.locator(".jp-Notebook h1", has_text="Start here").wait_for()
        run_all(page)
        # The last code cell shows progress, so Run All got past every broken case.
        scroll_to(page, page.locator(".torchclinic", has_text="Solved 0 of"))

        diagnosis = scroll_to(page, page.locator(".torchclinic", has_text="Not yet: A line from"))
        assert "a name that PyTorch does not have" in diagnosis.text_content()
        assert "], line 2, in to_fractions" in diagnosis.text_content()
        assert "return pixels.astype" in diagnosis.text_content()

        scroll_to(page, page.locator(".cm-content", has_text="def to_fractions")).click()
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text("def to_fractions(pixels):\n    return pixels / 255")
        for _ in ("answer", "example", "check"):
            at = int(page.locator(".jp-Cell.jp-mod-active").get_attribute(INDEX))
            page.keyboard.press("Shift+Enter")
            page.locator(f'.jp-Cell.jp-mod-active[{INDEX}="{at + 1}"]').wait_for()
        passed = scroll_to(page, page.locator(".torchclinic", has_text="Solved: A line from"))
        assert "Next: “A new release" in passed.text_content()
        assert ProgressFolder(tmp_path / "workspace").get(FIRST).solved

        for code, label, content in HELP:
            run_in_a_new_cell(page, code)
            card = scroll_to(page, page.locator(".torchclinic", has_text=label))
            assert content in card.text_content()
        assert not ProgressFolder(tmp_path / "workspace").get(FIRST).solved
        assert card.locator("pre").evaluate("pre => getComputedStyle(pre).wordBreak") == "normal"

        overview = scroll_to(page, page.locator(".torchclinic", has_text="Solved 0 of"))
        overview.get_by_role("link", name="01_tensors").click()
        page.locator(".lm-TabBar-tabLabel", has_text="01_tensors.ipynb").wait_for()


def run_in_a_new_cell(page, code):
    at = int(page.locator(".jp-Cell.jp-mod-active").get_attribute(INDEX))
    page.keyboard.press("Escape")
    page.keyboard.press("b")
    cell = page.locator(f'.jp-Cell.jp-mod-active[{INDEX}="{at + 1}"]')
    cell.locator(".cm-content").click()
    page.keyboard.insert_text(code)
    page.keyboard.press("ControlOrMeta+Enter")
    cell.locator(".jp-OutputArea-output").first.wait_for()
