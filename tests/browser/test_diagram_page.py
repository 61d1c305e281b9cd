from playwright.sync_api import expect

from constrained.cli import main


def test_a_name_in_a_diagram_leads_to_its_rule_and_markup_stays_text(page, tmp_path):
    grammar, output = tmp_path / "tag.kbnf", tmp_path / "tag.html"
    grammar.write_text('start ::= tag "!";\ntag ::= "<img src=x>";\n')
    assert main(["diagram", str(grammar), "-o", str(output)]) == 0
    page.goto(output.as_uri())
    page.locator("#start svg a").click()
    expect(page.locator("section:target")).to_contain_text('"<img src=x>"')
    expect(page.locator("img")).to_have_count(0)
