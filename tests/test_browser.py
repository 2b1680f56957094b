import re

from tests.browser import PATIENCE, lab, menu, needs_browser, run_all, scroll_to
from tests.notebooks import FIRST
from torchclinic.checking.progress import ProgressFolder

INDEX = "data-windowed-list-index"  # a cell's place in its notebook
HELP = [  # a cell's code, the label of the card that it shows, and something on that card
    ("with show_error():\n    torch.ones(6).view(4)\nexplain()", "The error that I read", "[4]"),
    (f"hint({FIRST!r}, 3)", "Hint 3 of 3", "solution("),
    (f"solution({FIRST!r})", "Solution: A line from", "/ 255"),
    (f"starter({FIRST!r})", "Starter: A line from", "astype"),
]
UNREADABLE = "def mistyped(pixels):\n    scale = 255\n    return pixels / / scale"
SLOW_ANSWER = """import os, time
def slow(pixels):
    while not os.path.exists({signal!r}):
        time.sleep(0.05)
    return pixels
check({case!r}, slow)"""
STUCK_RANKS = """import pathlib, time, torch.distributed as dist
from torchclinic.probes.ranks import run_ranks
def stuck(folder):
    print("so far", dist.get_rank())
    if dist.get_rank() == 0:
        _ = (folder / "0").touch(), time.sleep(600)
    _ = (folder / "1").touch(), dist.barrier()
run_ranks(stuck, pathlib.Path({folder!r}))"""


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

        see_a_syntax_error(page)
        wait_for_a_slow_check(page, tmp_path)
        interrupt_ranks(page, tmp_path)

        overview = scroll_to(page, page.locator(".torchclinic", has_text="Solved 0 of"))
        overview.get_by_role("link", name="01_tensors").click()
        page.locator(".lm-TabBar-tabLabel", has_text="01_tensors.ipynb").wait_for()


def see_a_syntax_error(page):
    run_in_a_new_cell(page, UNREADABLE)
    output = run_in_a_new_cell(page, f"check({FIRST!r}, mistyped)")
    card = output.locator(".torchclinic").text_content()
    assert "Python cannot read your answer's cell: invalid syntax" in card
    assert "line 3" in card and "return pixels / / scale" in card
    assert "NameError" not in output.text_content()


def wait_for_a_slow_check(page, folder):
    output = start_a_new_cell(page, SLOW_ANSWER.format(signal=str(folder / "go"), case=FIRST))
    output.get_by_text("Still checking").wait_for()
    (folder / "go").touch()
    output.get_by_text("Not yet: A line from").wait_for()
    assert "Still checking" not in output.text_content()


def interrupt_ranks(page, folder):
    output = start_a_new_cell(page, STUCK_RANKS.format(folder=str(folder)))
    for _ in range(PATIENCE // 100):
        if (folder / "0").exists() and (folder / "1").exists():
            break
        page.wait_for_timeout(100)
    menu(page, "Kernel", "Interrupt Kernel")
    output.get_by_text("The ranks were interrupted.").wait_for()
    shown = output.text_content()
    assert "[rank 0] so far 0" in shown and "[rank 1] so far 1" in shown
    assert re.search(r"rank 0 was running\n.*line 6, in stuck: .*sleep\(600\)", shown)
    assert re.search(r"rank 1 was .*\n.*line 7, in stuck: .*dist.barrier", shown)
    assert "Traceback" not in shown and ".py" not in shown


def run_in_a_new_cell(page, code):
    output = start_a_new_cell(page, code)
    output.locator(".jp-OutputArea-output").first.wait_for()
    return output


def start_a_new_cell(page, code):
    """Returns the cell's output area."""
    at = int(page.locator(".jp-Cell.jp-mod-active").get_attribute(INDEX))
    page.keyboard.press("Escape")
    page.keyboard.press("b")
    cell = page.locator(f'.jp-Cell.jp-mod-active[{INDEX}="{at + 1}"]')
    cell.locator(".cm-content").click()
    page.keyboard.insert_text(code)
    page.keyboard.press("ControlOrMeta+Enter")
    return cell.locator(".jp-OutputArea")
