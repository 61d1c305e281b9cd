"""The page of `constrained review`, with markup wherever a user's text goes."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.toy_models import Believer

from constrained.cli import main

MARKUP = '</p><img src="https://example.com/x" onerror="alert(1)"><script>document.title="x"</script>'
KEY = '"><b>name'
ROWS = [("a", "Ada is sure."), ("<i>b</i>", f"😀 {MARKUP} &amp; <u>Bo</u>"), ("c", "")]


@pytest.fixture(params=["results.jsonl", "results.csv"])
def results(request, tmp_path, monkeypatch):
    spelled = json.dumps(KEY)[1:-1]
    beliefs = {"Ada": {"Ada": 1}, "Bo": {"<u>Bo</u>": 0.2, None: 0.1, "Bo": 0.1, "&amp;": 0.1}}
    model = Believer(lambda text: {spelled: beliefs["Bo" if "Bo" in text else "Ada"]})
    monkeypatch.setattr("constrained.cli.extract.text_model", lambda name: model)
    monkeypatch.chdir(tmp_path)
    schema = {"type": "object", "properties": {KEY: {"type": "string"}}, "required": [KEY]}
    Path("schema.json").write_text(json.dumps(schema))
    Path("in.jsonl").write_text("".join(json.dumps({"id": id, "text": text}) + "\n" for id, text in ROWS))
    main(
        [
            "extract",
            "--schema",
            "schema.json",
            "--input",
            "in.jsonl",
            "--keep",
            "id",
            "--output",
            request.param,
        ]
    )
    return request.param


def test_the_page_marks_values_and_keeps_text_as_text(page, results, capsys):
    assert main(["review", results]) == 0
    page.goto(Path(capsys.readouterr().out.strip()).resolve().as_uri())
    expect(page).to_have_title(f"Review of {results}")
    expect(page.locator("h2")).to_have_text(["Row 3", "Row 2", "Row 1"])
    expect(page.locator("#row-3 .error")).to_have_text("line 3: the text is empty")
    assert page.locator("#row-2 .text").text_content() == ROWS[1][1]
    expect(page.locator("mark")).to_have_text(["<u>Bo</u>", "Ada"])
    expect(page.locator("#row-2 mark")).to_have_attribute("title", KEY)
    expect(page.locator("#row-2 header")).to_contain_text("id: <i>b</i>")
    expect(page.locator("body").locator("img, script, b, i, u")).to_have_count(0)


def test_results_without_places_are_marked_too(page, tmp_path):
    line = {
        "version": 1,
        "job": "0",
        "row": 1,
        "text": "Ada Berg, 36",
        "value": {"a": ["Ada Berg", "Berg", 36]},
    }
    (tmp_path / "old").write_text(json.dumps(line) + "\n")
    assert main(["review", str(tmp_path / "old")]) == 0
    page.goto((tmp_path / "old.html").as_uri())
    expect(page.locator("mark")).to_have_text(["Ada", "Berg", "36"])


@pytest.mark.parametrize("width", [375, 1366])
def test_long_names_leave_room_for_the_values(page, tmp_path, width):
    value = {"customer": {"shipping_address": {"street_and_number_of_the_house": "High Street"}}}
    line = {"version": 1, "job": "0", "row": 1, "text": f"High Street, {'w' * 200}", "value": value}
    (tmp_path / "long").write_text(json.dumps(line) + "\n")
    assert main(["review", str(tmp_path / "long")]) == 0
    page.set_viewport_size({"width": width, "height": 700})
    page.goto((tmp_path / "long.html").as_uri())
    expect(page.locator("th")).to_have_text("customer/shipping_address/street_and_number_of_the_house")
    box = page.locator(".value").bounding_box()
    assert box["height"] < 30 and box["x"] + box["width"] < width
    assert page.locator("article").evaluate("card => card.scrollWidth <= card.clientWidth")


def test_another_file_is_never_overwritten(results, capsys):
    Path("results.html").write_text("mine")
    assert (
        main(["review", results])
        == main(["review", results, "-o", results])
        == main(["review", "in.jsonl"])
        == 2
    )
    assert Path("results.html").read_text() == "mine" and "not a review page" in capsys.readouterr().err
