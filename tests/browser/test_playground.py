"""The playground's main paths, as a user takes them."""

import functools
import http.server
import re
import textwrap
import threading

import pytest
from playwright.sync_api import expect
from support.pages import ROOT
from support.playground import playground, train_tokenizer

from constrained.cli import main

GRAMMAR = '(* accept: "🐟 yes!" *)\nstart ::= "🐟 " word "!";\nword ::= "yes" | "yesterday" | "no";\n'


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("playground")
    train_tokenizer(["🐟", "yes", "yesterday", "no", "not"], folder / "tokenizer.json")
    with playground(folder / "fish.kbnf", "--tokenizer", folder / "tokenizer.json") as address:
        yield address, folder / "fish.kbnf"


@pytest.fixture
def file(running, page):
    """The file that the page has open."""
    address, file = running
    file.write_text(GRAMMAR, "utf-8")
    page.goto(address)
    expect(page.locator("#try-verdict")).to_have_text("It matches.")
    return file


def editor(page):
    return page.get_by_role("textbox", name="Format")


def trial(page):
    return page.get_by_role("textbox", name="Text to try")


def write(box, text):
    box.press("ControlOrMeta+a")
    box.page.keyboard.insert_text(text)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def show(page, name):
    page.get_by_role("tab", name=name).click()


def test_it_opens_on_a_working_example_in_each_language(page):
    with playground() as address:
        page.goto(address)
        expect(page.locator("#documents button")).to_have_text(
            ["KBNF", "GBNF", "Lark", "Regex", "JSON Schema"]
        )
        for button in page.locator("#documents button").all():
            button.click()
            expect(page.locator("#findings")).to_have_attribute("aria-busy", "false")
            expect(page.locator("#summary")).to_have_text("No problems")
            expect(page.locator("#try-verdict")).to_be_visible()
            expect(page.locator("#try-verdict")).to_have_text("It matches.")
    write(editor(page), "{}")
    expect(page.locator("#banner")).to_contain_text("does not answer")


def test_errors_and_warnings_are_marked_in_place_as_one_types(page, file):
    editor(page).press("ControlOrMeta+End")
    page.keyboard.type('spare ::= "🐟" wrod;')
    expect(page.locator(".cm-lintRange-error")).to_have_text("wrod")
    expect(page.locator("#problems .place")).to_have_text("4:15")
    press(page, "Change to word")
    expect(page.locator(".cm-lintRange-warning")).to_have_text("spare")
    expect(page.locator("#summary")).to_have_text("1 warning")
    page.keyboard.press("ControlOrMeta+b")
    expect(page.locator(".cm-activeLine")).to_contain_text("word ::=")


def test_a_text_is_marked_up_to_where_it_fits(page, file):
    write(trial(page), "🐟 yesX?")
    expect(page.locator(".fits")).to_have_text("🐟 yes")
    expect(page.locator(".fault")).to_have_text("X")
    expect(page.locator("#try-verdict")).to_contain_text("line 1, column 6")
    press(page, '"terday!"')
    expect(page.locator(".branch")).to_have_text(["start🐟·yesterday!", "wordyesterday"])
    page.locator(".branch").last.hover()
    expect(page.locator(".node")).to_have_text("yesterday")
    press(page, "Keep as accept example")
    expect(page.locator("#example-count")).to_have_text("2/2")


def test_one_steps_through_the_mask(page, file):
    allowed, path = page.locator("#mask-allowed button"), page.locator("#mask-path .taken")
    show(page, "Mask")
    page.locator("#mask-forced button").click()
    expect(path).to_have_text(["🐟", "·"])
    expect(allowed.first).to_have_text("yesterday")
    page.get_by_role("searchbox").fill("no")
    expect(allowed).to_have_text(["no"])
    expect(page.locator("#mask-forbidden")).to_contain_text("not")
    allowed.click()
    expect(page.locator("#mask-forced")).to_have_text("!")
    allowed.click()
    expect(page.locator("#mask-stop")).to_have_text("yes")
    press(page, "← Back")
    expect(path).to_have_text(["🐟", "·", "no"])
    expect(page.locator("#mask-stop")).to_have_text("no")


def test_a_long_text_s_tokens_lead_to_the_first_forbidden_one(page, file):
    write(editor(page), 'start ::= #"[^!]*" "!!";')
    write(trial(page), "yes" * 1000 + "!no")
    expect(page.locator("#try-verdict")).to_contain_text("column 3002")
    press(page, "See its tokens")
    expect(page.locator("#mask-allowed button").first).to_have_text("yes")
    press(page, "702 more tokens")
    expect(page.locator("#mask-path .forbidden")).to_have_text("no")
    expect(page.locator("#mask-allowed button")).to_have_text(["!"])


def test_examples_samples_and_diagrams_follow_an_edit(page, file):
    show(page, "Examples")
    expect(page.locator("#examples-verdict")).to_have_text("1 of 1 example holds.")
    write(editor(page), GRAMMAR.replace('"yes" | ', ""))
    expect(page.locator("#examples .failure")).to_contain_text("should be accepted")
    expect(page.locator(".cm-lintRange-error")).to_have_text('"🐟 yes!"')

    show(page, "Diagram")
    page.locator("#diagram svg a").click()
    expect(page.locator("#diagram section:focus svg text")).to_have_text(['"yesterday"', '"no"'])

    show(page, "Samples")
    page.locator("#samples-rule").select_option("word")
    page.locator("#samples").get_by_role("button", name="no", exact=True).click()
    expect(page.locator("#try-verdict")).to_have_text("It matches word.")


def test_unsaved_work_outlives_a_reload_and_is_saved_only_when_asked(page, file):
    edited = GRAMMAR.replace('"no"', '"never"')
    write(editor(page), edited)
    write(trial(page), "🐟 never!")
    page.reload()
    expect(page.locator(".branch").last).to_have_text("wordnever")
    expect(page.locator("#saved")).to_have_text("Unsaved changes")
    assert file.read_text("utf-8") == GRAMMAR
    page.keyboard.press("ControlOrMeta+s")
    expect(page.locator("#saved")).to_have_text("Saved")
    assert file.read_text("utf-8") == edited


def test_a_change_on_disk_is_not_overwritten_and_neither_text_is_lost(page, file):
    write(editor(page), 'start ::= "mine";')
    file.write_text('start ::= "theirs";')
    press(page, "Save")
    expect(page.locator("#banner")).to_contain_text("has changed on disk")
    page.reload()
    press(page, "Load it from disk")
    expect(editor(page)).to_contain_text("theirs")
    editor(page).press("ControlOrMeta+z")
    expect(editor(page)).to_contain_text("mine")
    assert file.read_text() == 'start ::= "theirs";'


def test_markup_stays_text_in_every_view(page, file):
    markup = "</pre></svg><img>"
    write(editor(page), f'(* accept: "{markup}", "<img>" *) start ::= "{markup}";')
    write(trial(page), markup)
    for view in ("Try", "Mask", "Examples", "Samples", "Diagram"):
        show(page, view)
        expect(page.get_by_role("tabpanel")).to_contain_text(markup)
    expect(page.locator("#problems")).to_contain_text("<img>")
    expect(page.locator("main img")).to_have_count(0)


def test_a_grammar_that_blows_up_leaves_the_page_alive(page, file):
    write(editor(page), "start ::= " + "(" * 500 + '"a"' + ")" * 500 + ";")
    expect(page.locator("#problems")).to_contain_text("nest over")
    doubling = "".join(f"r{n} ::= r{n + 1} r{n + 1};\n" for n in range(60))
    show(page, "Samples")
    write(editor(page), f'start ::= r0;\n{doubling}r60 ::= "a";')
    expect(page.locator("#view-error")).to_contain_text(re.compile("too long|stopped"))
    write(editor(page), 'start ::= "alive";')
    expect(page.locator("#samples-list")).to_have_text("alive")
    expect(page.locator("#view-error")).to_be_hidden()


def test_the_keyboard_alone_leads_from_the_editor_to_a_token_and_back(page, file):
    def tab_to(selector):
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#editor .cm-content")
    tab_to("[role=tab]")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#mask-forced button")).to_be_visible()
    tab_to("#mask-allowed button")
    page.keyboard.press("Enter")
    expect(page.locator("#mask-path .taken")).to_have_text(["🐟"])
    page.keyboard.press("Backspace")
    expect(page.locator("#mask-path .taken")).to_have_count(0)
    expect(page.locator("#mask-allowed button:focus")).to_have_text("🐟")


def test_the_theme_follows_the_system_until_one_is_chosen(page, file):
    def is_dark():
        colour = page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")
        return max(map(int, re.findall(r"\d+", colour))) < 128

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    press(page, "Switch between light and dark")
    page.reload()
    expect(page.locator("#summary")).to_have_text("No problems")
    assert not is_dark()


def test_a_page_from_another_server_is_refused(page, running, tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        with page.expect_response(f"{running[0]}api/file") as answer:
            page.evaluate("url => { fetch(url, {mode: 'no-cors'}) }", f"{running[0]}api/file")
        other.shutdown()
    assert answer.value.status == 403


def test_the_tutorial_leads_from_an_empty_page_to_a_model_s_answer(page, tmp_path):
    manual = (ROOT / "docs" / "playground.md").read_text("utf-8")
    blocks = re.findall(r"(?ms)^ +```\w+\n(.*?)\n +```", manual)
    first_try, last_line, prompt = map(textwrap.dedent, blocks)
    with playground("animal.kbnf", cwd=tmp_path) as address:
        page.goto(address)
        expect(page.locator("#try-verdict")).to_have_text("It matches.")
        editor(page).press("ControlOrMeta+a")
        page.keyboard.press("Delete")
        page.keyboard.type(first_try)
        expect(page.locator("#problems .problem")).to_have_text([re.compile("fcat")])
        press(page, "Change to fact")
        expect(page.locator("#problems")).to_contain_text("nothing makes the model end")
        page.keyboard.press("ControlOrMeta+End")
        page.keyboard.press("Shift+Home")
        page.keyboard.type(last_line)
        expect(page.locator("#summary")).to_have_text("No problems")

        trial(page).press("ControlOrMeta+a")
        page.keyboard.type("Kind: bat")
        expect(page.locator(".fault")).to_have_text("a")
        page.get_by_text("ird↵Fact:·").click()
        page.keyboard.type("Owls hunt at night.")
        press(page, "Keep as accept example")
        expect(page.locator("#example-count")).to_have_text("1/1")

        press(page, "See its tokens")
        expect(page.locator("#mask-tokenizer")).to_contain_text("SmolLM2")
        if page.locator("#mask-tokenizer button").count():
            page.locator("#mask-tokenizer button").click()
        expect(page.locator("#mask-path .chip").first).to_have_text("Kind")
        press(page, "Forward →")
        expect(page.locator("#mask-allowed .next")).to_have_text(":")

        show(page, "Run")
        page.locator("#run-prompt").fill(prompt)
        page.locator("#run-start").click()
        expect(page.locator("#run-try")).to_be_visible(timeout=600_000)  # It may be downloading the model.
        expect(page.locator("#run-verdict")).to_contain_text("Complete")
        page.locator("#run-output .overruled").first.click()
        expect(page.locator("#run-wanted tr").first).to_contain_text("forbidden")
        expect(page.locator("#run-wanted .chosen")).to_have_count(1)
        press(page, "Try this text")
        expect(page.locator("#try-verdict")).to_have_text("It matches.")
        answer = "\n".join(page.locator("#try-text .cm-line").all_text_contents())
        assert re.fullmatch(r"Kind: bird\nFact: [A-Z][a-z ,]{5,120}\.", answer)

        press(page, "Save")
        expect(page.locator("#saved")).to_have_text("Saved")
    assert main(["test", str(tmp_path / "animal.kbnf")]) == 0
